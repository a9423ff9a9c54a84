import { randomUUID } from "node:crypto"
import type { Sandbox } from "./sandbox.ts"
import { timed } from "./timing.ts"

const END_OF_TURN = '"end_turn"}}\n'

/** How long the agent itself takes to say a reply, to a reader that only looks for its end. */
export const agentAlone = async (sandbox: Sandbox, text: string): Promise<number> => {
  const { stdin, stdout } = sandbox.start(["echo-agent"], "pipe")
  const turn = (text: string): Promise<void> =>
    new Promise((resolve) => {
      stdout?.on("data", (chunk: Buffer) => chunk.subarray(-END_OF_TURN.length).includes(END_OF_TURN) && resolve())
      const params = { sessionId: randomUUID(), prompt: [{ type: "text", text }] }
      stdin?.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "session/prompt", params })}\n`)
    })
  await turn("hello")
  return timed(() => turn(text))
}
