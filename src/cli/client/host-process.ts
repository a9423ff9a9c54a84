import type { ChildProcess } from "node:child_process"
import { join } from "node:path"
import type { Readable } from "node:stream"
import * as Effect from "effect/Effect"
import {
  AGENT_RUN_VARIABLE,
  type HostInvocation,
  PROCESS_FAMILY_VARIABLE,
  STARTUP_DESCRIPTOR,
  type StartupReport,
} from "../../domain/protocol.ts"
import { Refusal, refusal } from "../../domain/refusal.ts"
import { homeFile, homePath } from "./home.ts"

/** A small young generation keeps a busy host's memory low, at no cost that can be measured. */
const NODE_FLAGS = ["--max-semi-space-size=4"]

/** A host that an agent's own call restarts must not be taken for one of that agent's processes. */
const NOT_INHERITED: ReadonlyArray<string> = [AGENT_RUN_VARIABLE, PROCESS_FAMILY_VARIABLE, "NODE_OPTIONS"]

export interface HostProcess {
  readonly child: ChildProcess
  /** What the entry point answered, once it was serving or had done its task. */
  readonly result: object
}

type Task = HostInvocation extends infer Each ? (Each extends HostInvocation ? Omit<Each, "home"> : never) : never

/** Runs the host's entry point. Unless it is to serve in the foreground, it shares nothing with this command. */
export const runHostEntry = (task: Task): Effect.Effect<HostProcess, Refusal> =>
  Effect.flatMap(
    Effect.promise(() => import("node:child_process")),
    ({ spawn }) =>
      Effect.async<HostProcess, Refusal>((resume) => {
        const isForeground = task.task === "serve-foreground"
        const child = spawn(
          process.execPath,
          [...NODE_FLAGS, join(__dirname, "drover-host.cjs"), JSON.stringify({ ...task, home: homePath() })],
          {
            cwd: "/",
            env: {
              ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_INHERITED.includes(name))),
              DROVER_HOME: homePath(),
            },
            detached: !isForeground,
            stdio: ["ignore", "ignore", isForeground ? "inherit" : "ignore", "pipe"],
          },
        )
        if (!isForeground) child.unref()
        const failed = (why: string): void =>
          resume(
            refusal(
              "host_start_failed",
              `The host did not start: ${why}. See ${homeFile("hostLog")}, or run: drover host start --foreground`,
            ),
          )
        child.on("error", ({ message }) => failed(message))
        let text = ""
        const answer = child.stdio[STARTUP_DESCRIPTOR] as Readable
        answer.setEncoding("utf8").on("error", () => {})
        answer.on("data", (chunk: string) => {
          text += chunk
        })
        answer.on("close", () => {
          if (text === "") return failed("it exited without a word")
          const report: StartupReport = JSON.parse(text)
          resume("error" in report ? new Refusal(report.error) : Effect.succeed({ child, result: report.done }))
        })
      }),
  )
