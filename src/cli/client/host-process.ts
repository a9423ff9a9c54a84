import type { ChildProcess, IOType, StdioOptions } from "node:child_process"
import { closeSync, openSync, readdirSync } from "node:fs"
import { join } from "node:path"
import type { Readable } from "node:stream"
import * as Effect from "effect/Effect"
import type { EntryTasks } from "../../domain/maintenance.ts"
import {
  AGENT_RUN_VARIABLE,
  CREDENTIAL_VARIABLE,
  PROCESS_FAMILY_VARIABLE,
  STARTUP_DESCRIPTOR,
  type StartupNotice,
} from "../../domain/protocol.ts"
import { Refusal, refusal } from "../../domain/refusal.ts"
import { homeFile } from "./home.ts"
import { type Client, clientOptions } from "./service.ts"

const NODE_FLAGS = [
  // By default V8 lets a busy heap grow to four times what is live. These keep it close, at no cost that can be measured.
  "--max-semi-space-size=4",
  "--heap-growing-percent=30",
  // All effects are made at the same few sites. After a start, V8 would take each request's for long-lived ones.
  "--no-allocation-site-pretenuring",
]

/** A host that an agent's own call restarts must not be taken for one of that agent's processes. */
const NOT_INHERITED: ReadonlyArray<string> = [
  AGENT_RUN_VARIABLE,
  PROCESS_FAMILY_VARIABLE,
  CREDENTIAL_VARIABLE,
  "DROVER_PROFILE",
  "NODE_OPTIONS",
]

/** Node keeps the descriptors below this from its children. */
const FIRST_INHERITED_DESCRIPTOR = 16

/** A shell's `2> >(tee)` or `200>lock` would stay open in the host and its agents. Node cannot close those for a child, but can replace them. */
const withoutCallersDescriptors = (standard: ReadonlyArray<IOType>, nothing: number): StdioOptions => {
  const held = readdirSync("/dev/fd").map(Number)
  return Array.from(
    { length: Math.max(standard.length - 1, ...held) + 1 },
    (_, at) => standard[at] ?? (at >= FIRST_INHERITED_DESCRIPTOR && held.includes(at) ? nothing : "ignore"),
  )
}

export interface HostProcess<Result> {
  readonly child: ChildProcess
  /** What the entry point answered, once it was serving or had done its task. */
  readonly result: Result
}

/** Runs the host's entry point. A host that is to serve in the background shares nothing with this command. */
export const runHostEntry = <Task extends keyof EntryTasks>(
  task: Task,
  input: EntryTasks[Task]["input"],
): Effect.Effect<HostProcess<EntryTasks[Task]["result"]>, Refusal, Client> =>
  Effect.flatMap(
    Effect.zip(
      clientOptions,
      Effect.promise(() => import("node:child_process")),
    ),
    ([{ home, variables, programFolder }, { spawn }]) =>
      Effect.async<HostProcess<EntryTasks[Task]["result"]>, Refusal>((resume) => {
        const detached = "foreground" in input && !input.foreground
        const inherited = Object.entries(variables).filter(([name]) => !NOT_INHERITED.includes(name))
        const invocation = JSON.stringify({ ...input, task, home })
        const nothing = openSync("/dev/null", "r")
        const child = spawn(process.execPath, [...NODE_FLAGS, join(programFolder, "drover-host.cjs"), invocation], {
          cwd: "/",
          env: { ...Object.fromEntries(inherited), DROVER_HOME: home },
          detached,
          stdio: withoutCallersDescriptors(["ignore", "ignore", detached ? "ignore" : "inherit", "pipe"], nothing),
        })
        closeSync(nothing)
        if (detached) child.unref()
        const advice = `See ${homeFile(home, "hostLog")}, or run: drover host start --foreground`
        const failed = (why: string): void =>
          resume(refusal("host_start_failed", `The host did not start: ${why}. ${advice}`))
        child.on("error", ({ message }) => failed(message))
        let text = ""
        const answer = child.stdio[STARTUP_DESCRIPTOR] as Readable
        answer.setEncoding("utf8").on("error", () => {})
        answer.on("data", (chunk: string) => {
          text += chunk
        })
        answer.on("close", () => {
          if (text === "") return failed("it exited without a word")
          const notice: StartupNotice<EntryTasks[Task]["result"]> = JSON.parse(text)
          resume("error" in notice ? new Refusal(notice.error) : Effect.succeed({ child, result: notice.done }))
        })
      }),
  )
