import { randomUUID } from "node:crypto"
import { constants } from "node:os"
import { PassThrough, Writable } from "node:stream"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { PIPE_GRACE_MS } from "../child-process.ts"
import type { AgentProcess, ProcessExit } from "../runtime.ts"
import { type LaneCommand, launchScript } from "./scripts.ts"
import { splitStatusLines } from "./status-lines.ts"

const SIGNAL_STATUS_BASE = 128

/** Why a program did not start: it is not installed, its shell gave up, or the lane has closed. */
export type NotStarted = "missing" | "refused" | "closed"

/** `free` for another program, `held` by something that the last one left running, or `spent`. */
export type LaneState = "free" | "held" | "spent"

/**
 * A shell inside, which runs one program after another on its own stdin and stdout.
 * Asking an engine for a process takes far longer than a short turn, and asking a lane takes one fork.
 */
export interface Lane {
  readonly start: (program: LaneCommand) => Effect.Effect<AgentProcess, NotStarted>
  readonly close: () => void
}

const exitOf = (status: number): ProcessExit => {
  const [signal] = Object.entries(constants.signals).find(([, number]) => number + SIGNAL_STATUS_BASE === status) ?? []
  return { succeeded: status === 0, description: `exited with status ${status}${signal ? `, as after ${signal}` : ""}` }
}

/** `shell` is a `sh` that reads its commands from stdin. `onVacated` hears of each program's end. */
export const makeLane = (shell: AgentProcess, onVacated: (lane: Lane, state: LaneState) => void): Lane => {
  const nonce = randomUUID()
  let output: PassThrough | undefined
  let hear: (statusLine: ReadonlyArray<string>) => void = () => {}
  let isClosed = false

  const pass = (bytes: Buffer): void => {
    if (output?.writable && !output.write(bytes)) shell.stdout.pause()
  }
  const resume = (): void => void shell.stdout.resume()
  shell.stdout.on(
    "data",
    splitStatusLines(nonce, pass, (statusLine) => hear(statusLine.split(" "))),
  )
  Effect.runCallback(
    Effect.map(shell.exited, ({ description }) => {
      isClosed = true
      hear(["closed", description])
      output?.end()
    }),
  )

  const run = (
    program: LaneCommand,
    exit: Deferred.Deferred<ProcessExit>,
    answer: (started: Effect.Effect<AgentProcess, NotStarted>) => void,
  ): void => {
    const stdout = new PassThrough().on("drain", resume).on("close", resume)
    const stdin = new Writable({
      write: (bytes, _encoding, done) => void shell.stdin.write(bytes, () => done()),
      final: (done) => void shell.stdin.end(() => done()),
    }).on("error", () => {})
    let reason: NotStarted = "refused"

    const finish = (ending: ProcessExit, state: LaneState): void => {
      hear = () => {}
      stdin.destroy()
      resume()
      if (state === "free") shell.stdin.write(`\n${nonce}\n`)
      if (state !== "held") stdout.end()
      onVacated(lane, state)
      answer(Effect.fail(reason))
      const settle = (): void => Deferred.unsafeDone(exit, Effect.succeed(ending))
      const grace = setTimeout(settle, PIPE_GRACE_MS)
      stdout.once("end", () => {
        clearTimeout(grace)
        settle()
      })
    }

    output = stdout
    hear = ([word, detail, streams]) => {
      // The shell reads ahead, so the program's input may be sent only once it has started.
      if (word === "started") answer(Effect.succeed({ stdin, stdout, exited: Deferred.await(exit) }))
      else if (word === "missing") reason = "missing"
      else if (word === "closed") {
        reason = "closed"
        finish({ succeeded: false, description: `was cut off: the shell that ran it ${detail}` }, "spent")
      } else {
        // A program that was killed may have left the streams in any mode.
        const isSound = shell.stdin.writable && Number(detail) <= SIGNAL_STATUS_BASE
        finish(exitOf(Number(detail)), streams === "held" ? "held" : isSound ? "free" : "spent")
      }
    }
    shell.stdin.write(launchScript(nonce, program))
  }

  const lane: Lane = {
    start: (program) =>
      Effect.flatMap(Deferred.make<ProcessExit>(), (exit) =>
        Effect.async<AgentProcess, NotStarted>((answer) =>
          isClosed ? answer(Effect.fail("closed")) : run(program, exit, answer),
        ),
      ),
    close: () => void shell.stdin.end(),
  }
  return lane
}
