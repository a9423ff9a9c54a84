import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { KiB } from "../../../domain/limits.ts"
import { messageOf } from "../../../domain/refusal.ts"
import type { Variables } from "../../../domain/values.ts"
import { withUmask } from "../../os/sender.ts"
import { type RunFailure, runFailure } from "../run-failure.ts"
import type { AgentProcess, ProcessExit } from "./runtime.ts"

const STDERR_KEPT_CHARACTERS = 4 * KiB

/** How long an exit waits for the pipes to close. They stay open if a background child has inherited them. */
export const PIPE_GRACE_MS = 100

export interface StderrTail {
  readonly add: (text: string) => void
  readonly text: () => string
}

export const stderrTail = (): StderrTail => {
  let kept = ""
  return {
    add: (text) => {
      kept = (kept + text).slice(-STDERR_KEPT_CHARACTERS)
    },
    text: () => kept.trim(),
  }
}

export interface Child extends AgentProcess {
  readonly process: ChildProcessWithoutNullStreams
}

const startFailure = (program: string, cause: unknown): RunFailure =>
  (cause as NodeJS.ErrnoException).code === "ENOENT"
    ? runFailure(
        "agent_not_installed",
        `The program "${program}" was not found on the PATH of the command that sent this input.`,
      )
    : runFailure("agent_error", `Cannot start ${program}: ${messageOf(cause)}`)

const observe = (
  process: ChildProcessWithoutNullStreams,
  exit: Deferred.Deferred<ProcessExit>,
  stderr: StderrTail,
): Child => {
  process.stdin.on("error", () => {})
  process.stdout.on("error", () => {})
  process.stderr
    .on("error", () => {})
    .setEncoding("utf8")
    .on("data", stderr.add)
  process.once("exit", (code, signal) => {
    const description = signal === null ? `exited with status ${code}` : `was ended by ${signal}`
    const settle = (): void => Deferred.unsafeDone(exit, Effect.succeed({ succeeded: code === 0, description }))
    // The immediate lets one more read happen, in case the host was too busy to read during the grace.
    const grace = setTimeout(() => setImmediate(settle), PIPE_GRACE_MS)
    process.once("close", () => {
      clearTimeout(grace)
      settle()
    })
  })
  return { process, stdin: process.stdin, stdout: process.stdout, exited: Deferred.await(exit) }
}

/** Starts a program as the leader of a session of its own, so that neither a terminal nor the host's signals reach it. */
export const startChild = (
  command: ReadonlyArray<string>,
  cwd: string,
  env: Variables,
  stderr: StderrTail,
  umask?: number,
): Effect.Effect<Child, RunFailure> =>
  Effect.flatMap(Deferred.make<ProcessExit>(), (exit) =>
    Effect.async<Child, RunFailure>((resume) => {
      const [program = "", ...args] = command
      try {
        const process = withUmask(umask, () => spawn(program, args, { cwd, env, detached: true }))
        process.on("error", (cause) => resume(startFailure(program, cause)))
        if (process.pid !== undefined) resume(Effect.succeed(observe(process, exit, stderr)))
      } catch (cause) {
        // Node's own message for a NUL would quote the variable's value.
        const hasNul = (cause as NodeJS.ErrnoException).code === "ERR_INVALID_ARG_VALUE"
        resume(startFailure(program, hasNul ? "an argument or a variable holds a NUL character" : cause))
      }
    }),
  )
