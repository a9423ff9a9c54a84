import { join } from "node:path"
import * as Effect from "effect/Effect"
import { query } from "../client/client.ts"
import { clientOptions } from "../client/service.ts"
import { type Command, command } from "../parsing/command.ts"

export const mcp: Command = command({
  summary: "Serve Drover's operations as MCP tools on stdio",
  details: "Hosted agents get it by themselves. Give an outside tool a profile.",
  examples: ["mcp --profile editor"],
  run: () =>
    Effect.gen(function* () {
      const { outcome: self } = yield* query("whoami", {})
      const { serveMcp }: typeof import("../mcp/main.ts") = require(join(__dirname, "drover-mcp.cjs"))
      serveMcp(self, yield* clientOptions)
      yield* Effect.async<void>(
        (resume) => void process.stdin.once("close", () => resume(Effect.void)).once("end", () => resume(Effect.void)),
      )
    }),
})
