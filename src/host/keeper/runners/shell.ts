import * as Effect from "effect/Effect"
import { KiB } from "../../../domain/limits.ts"
import { type RunFailure, runFailure } from "../run-failure.ts"
import type { AgentProcess } from "../runtimes/runtime.ts"
import type { Agent, Launch, Prompt } from "./runner.ts"

/** Linux refuses an argument of 128 KiB. */
const LONGEST_ARGUMENT_BYTES = 120 * KiB
const TITLE_CHARACTERS = 200

const start = Effect.fnUntraced(function* (
  { place, emit }: Launch,
  { text, attachments }: Prompt,
): Effect.fn.Return<AgentProcess, RunFailure> {
  const bytes = Buffer.byteLength(text)
  const fitsArgument = bytes <= LONGEST_ARGUMENT_BYTES
  // One pipe for both streams keeps them in order. `eval` comes after the redirection, so a syntax error is in the reply too.
  const script = fitsArgument ? ['exec 2>&1; eval "shift; $1"', "sh", text] : [`exec 2>&1; eval "$(head -c ${bytes})"`]
  const process = yield* place.launch(["/bin/sh", "-c", ...script], {
    DROVER_ATTACHMENTS: attachments.map(({ path }) => path).join("\n"),
  })
  if (!fitsArgument) process.stdin.write(text)
  process.stdout
    .setEncoding("utf8")
    .on("data", (output: string) => emit({ type: "text", kind: "assistant_message", text: output }))
  return process
})

/** Each input is one command, its output is the reply, and a steer is a line on its stdin. */
export const openShell = (launch: Launch): Effect.Effect<Agent> =>
  Effect.sync(() => {
    let running: AgentProcess | undefined
    // Steers wait here while the command waits for its permission.
    const unread: Array<Prompt> = []

    const feed = (): void => {
      for (const { inputId, text } of running?.stdin.writable ? unread.splice(0) : []) {
        running?.stdin.write(text.endsWith("\n") ? text : `${text}\n`)
        launch.emit({ type: "steer", inputId, progress: "read" })
      }
    }

    const runCommand = Effect.fnUntraced(function* (
      prompt: Prompt,
    ): Effect.fn.Return<"completed" | "cancelled", RunFailure> {
      const details = {
        tool: "shell",
        title: prompt.text.slice(0, TITLE_CHARACTERS),
        command: prompt.text,
        directory: launch.workspace,
        // The command finds them in DROVER_ATTACHMENTS, and may run them.
        paths: prompt.attachments.length > 0 ? prompt.attachments.map(({ path }) => path) : undefined,
      }
      const { resolution } = yield* launch.ask({ kind: "permission", details })
      if (resolution === "cancelled") return "cancelled"
      if (resolution !== "allowed")
        return yield* runFailure("permission_denied", "The command was denied, and was not run.")
      running = yield* start(launch, prompt)
      feed()
      const { succeeded, description } = yield* running.exited
      return succeeded ? "completed" : yield* runFailure("command_failed", `The command ${description}.`)
    })

    const reset = Effect.sync(() => {
      running = undefined
      unread.length = 0
    })

    return {
      turn: (prompt) => Effect.ensuring(runCommand(prompt), reset),
      steer: (prompt) =>
        Effect.sync(() => {
          unread.push(prompt)
          if (running === undefined) launch.emit({ type: "steer", inputId: prompt.inputId, progress: "taken" })
          feed()
        }),
      gone: Effect.never,
    }
  })
