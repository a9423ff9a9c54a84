import type { Readable } from "node:stream"
import * as Effect from "effect/Effect"
import { formatBytes, limits } from "../../../domain/limits.ts"
import { type RunFailure, runFailure } from "../run-failure.ts"
import type { AgentProcess } from "../runtimes/runtime.ts"
import { type JsonObject, parseObject } from "./json-values.ts"

const NEWLINE = 0x0a
const STRAY_KEPT_CHARACTERS = 2000

/** Splits on `\n` alone, since U+2028 and `\r` may stand inside a JSON string. It fails on a line past the limit. */
export const readLines = (stream: Readable, onLine: (line: string) => void): Effect.Effect<void, RunFailure> =>
  Effect.async((resume) => {
    let partial: Array<Buffer> = []
    let partialBytes = 0
    const add = (bytes: Buffer): boolean => {
      partial.push(bytes)
      partialBytes += bytes.length
      return partialBytes <= limits.agentLineBytes
    }
    const finishLine = (): void => {
      const line = (partial.length === 1 ? (partial[0] as Buffer) : Buffer.concat(partial)).toString()
      partial = []
      partialBytes = 0
      if (line !== "") onLine(line)
    }
    const onData = (chunk: Buffer): void => {
      for (let start = 0; start < chunk.length; ) {
        const end = chunk.indexOf(NEWLINE, start)
        if (!add(chunk.subarray(start, end < 0 ? chunk.length : end))) {
          partial = []
          stream.destroy()
          resume(
            runFailure("line_too_long", `The agent wrote a line of more than ${formatBytes(limits.agentLineBytes)}.`),
          )
          return
        }
        if (end < 0) return
        finishLine()
        start = end + 1
      }
    }
    stream.on("data", onData).once("end", () => {
      finishLine()
      resume(Effect.void)
    })
  })

/**
 * Passes on each JSON object that a process prints, and skips other lines. It resolves with the reason once the
 * process is of no more use. The skipped lines are in that reason, since a program's usage text often goes to stdout.
 */
export const readJsonLines = (
  process: AgentProcess,
  onMessage: (message: JsonObject) => void,
): Effect.Effect<RunFailure> =>
  Effect.suspend(() => {
    let stray = ""
    const reading = readLines(process.stdout, (line) => {
      const message = parseObject(line)
      if (message !== undefined) onMessage(message)
      else stray = `${stray}\n${line.slice(0, STRAY_KEPT_CHARACTERS)}`.slice(-STRAY_KEPT_CHARACTERS)
    })
    const exit = Effect.map(process.exited, ({ description }) => description)
    const closedOutput = Effect.zipRight(reading, Effect.as(Effect.sleep("1 second"), "closed its output"))
    return Effect.raceFirst(closedOutput, exit).pipe(
      Effect.map((what) =>
        runFailure("agent_exited", `The agent ${what}.${stray.trim() && `\nstdout: ${stray.trim()}`}`),
      ),
      Effect.merge,
    )
  })

export const writeJsonLine = (process: AgentProcess, message: unknown): void => {
  process.stdin.write(`${JSON.stringify(message)}\n`)
}
