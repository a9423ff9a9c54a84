import type { ChildProcess } from "node:child_process"
import { existsSync } from "node:fs"
import * as Effect from "effect/Effect"
import type { OutcomeOf } from "../../domain/operations/index.ts"
import { PROTOCOL_REVISION, VERSION } from "../../domain/protocol.ts"
import { refusal } from "../../domain/refusal.ts"
import { query, stream } from "../client/client.ts"
import { requireOwner } from "../client/credentials.ts"
import { homeFile } from "../client/home.ts"
import { runHostEntry } from "../client/host-process.ts"
import { hasKeepers } from "../client/keepers.ts"
import { clientOptions } from "../client/service.ts"
import { note, Output } from "../output/output.ts"
import { plural, stateCell } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { fields } from "../output/table.ts"
import { type Action, type Command, type Commands, command } from "../parsing/command.ts"
import { flag } from "../parsing/flags.ts"
import { respondOnce } from "./long-work.ts"
import { keyFlag } from "./settings.ts"

const notRunning = {
  state: "not-running",
  pid: null,
  version: VERSION,
  hostInstanceId: null,
  protocolRevision: PROTOCOL_REVISION,
  headSequence: null,
  activeRuns: [],
} as const

const printStatus = (operation: string, outcome: OutcomeOf<"host-status"> | typeof notRunning): Action<void> =>
  Effect.flatMap(clientOptions, ({ home }) =>
    respond(operation, { outcome }, () =>
      fields({
        host: stateCell("draining" in outcome && outcome.draining ? "draining" : outcome.state),
        home,
        pid: outcome.pid,
        version: outcome.version,
        "last event": outcome.headSequence,
        "active runs": outcome.pid && (outcome.activeRuns.map(({ runId }) => runId).join(" ") || "none"),
      }),
    ),
  )

export const hostStatus = (operation: string): Command =>
  command({
    summary: "Show whether the host is running, without starting it",
    run: () =>
      query("host-status", {}, "as-found").pipe(
        Effect.map(({ outcome }) => outcome),
        Effect.catchIf(
          (error) => error.is("host_not_running"),
          () => Effect.succeed(notRunning),
        ),
        Effect.flatMap((outcome) => printStatus(operation, outcome)),
      ),
  })

const exitCodeOf = (child: ChildProcess): Effect.Effect<number> =>
  Effect.async((resume) => {
    const exited = (): void => resume(Effect.succeed(child.exitCode ?? 1))
    if (child.exitCode === null && child.signalCode === null) child.once("exit", exited)
    else exited()
  })

/** Passes signals on to the host, and exits as it does. */
const serveInForeground: Action<number> = Effect.gen(function* () {
  yield* requireOwner
  // A signal that came while the host was starting would otherwise end this command alone, and leave the host.
  const early: Array<NodeJS.Signals> = []
  let pass = (signal: NodeJS.Signals): unknown => early.push(signal)
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"] as const) process.on(signal, () => pass(signal))
  const { child } = yield* runHostEntry("serve", { foreground: true })
  pass = (signal) => child.kill(signal)
  early.forEach(pass)
  return yield* exitCodeOf(child)
})

/** Any other query starts the host, or replaces an older one. The status alone never does. */
const ensureHost: Action<unknown> = query("ps", { limit: 1 }, "deliberate")

const status: Action<OutcomeOf<"host-status">> = Effect.map(
  query("host-status", {}, "deliberate"),
  ({ outcome }) => outcome,
)

const startInBackground: Action<void> = Effect.gen(function* () {
  yield* ensureHost
  const found = yield* status
  // It is asked for only then, because an older host does not know the operation.
  if (!found.draining) return yield* printStatus("host-start", found)
  const { outcome } = yield* query("host-start", {}, "deliberate")
  if (outcome.calledOff && !(yield* Output).isJson) yield* note("The stop is called off.")
  yield* printStatus("host-start", yield* status)
})

const start = command({
  summary: "Start the host, or call off a stop that is waiting for runs",
  details:
    "Other commands do so by themselves. In the foreground, as under a service manager, it does not exit when idle.",
  flags: { foreground: flag.switch("foreground", "Stay attached, and log to stderr too") },
  run: ({ foreground }) => (foreground ? serveInForeground : startInBackground),
})

const restart = command({
  summary: "Replace the host with a new one, and interrupt no run",
  flags: keyFlag,
  run: ({ idempotencyKey: key }) =>
    stream("host-restart", {}, () => Effect.void, "until-exit", key).pipe(
      Effect.catchIf(
        (error) => error.is("host_not_running"),
        () => Effect.void,
      ),
      Effect.zipRight(ensureHost),
      Effect.zipRight(status),
      Effect.flatMap((found) => printStatus("host-restart", found)),
    ),
})

const stop = command({
  summary: "Let the active runs finish, then stop the host",
  details: "Queued inputs stay queued.",
  flags: {
    force: flag.switch("force", "Cancel the active runs, and end a host that does not answer"),
    timeoutMs: flag.count("timeout-ms", "Exit 7 after this many milliseconds"),
    ...keyFlag,
  },
  run: ({ force, timeoutMs, idempotencyKey: key }) =>
    Effect.gen(function* () {
      const { isJson } = yield* Output
      const { home } = yield* clientOptions
      const accepted = yield* Effect.makeLatch()
      let stopped: OutcomeOf<"host-stop"> | undefined
      const onLines = ([line = ""]: ReadonlyArray<string>): Action<void> => {
        stopped = JSON.parse(line)
        const count = stopped?.activeRuns.length ?? 0
        const waiting =
          count > 0 && !force && !isJson
            ? note(`Waiting for ${plural(count, "run")}. To cancel instead: drover host stop --force`)
            : Effect.void
        return Effect.zipRight(waiting, accepted.open)
      }
      const unanswered = Effect.fnUntraced(function* (isFrozen: boolean) {
        const mayHaveLeftovers = force && existsSync(homeFile(home, "hostRecord"))
        if (key === undefined && !isFrozen && !mayHaveLeftovers) return
        yield* requireOwner
        const { child, result } = yield* runHostEntry("stop", { force, isFrozen, key })
        yield* exitCodeOf(child)
        stopped = { ...result, activeRuns: [] }
      })
      const asking = stream("host-stop", { force }, onLines, "until-exit", key)
      const stopping = asking.pipe(
        // Keepers would bring a dead host back, so a stop has to reach them through one.
        Effect.catchIf(
          (error) => error.is("host_not_running"),
          (error) =>
            Effect.if(hasKeepers(home), {
              onTrue: () => Effect.zipRight(ensureHost, asking),
              onFalse: () => error,
            }),
        ),
        Effect.catchIf(
          (error) => error.is("host_not_running") || (force && error.is("host_unresponsive")),
          (error) => unanswered(error.is("host_unresponsive")),
        ),
      )
      const giveUp = Effect.zipRight(
        accepted.await,
        timeoutMs === undefined ? Effect.never : Effect.sleep(timeoutMs),
      ).pipe(
        Effect.zipRight(
          refusal(
            "timed_out",
            "The host is still draining. It exits when its runs end, or now with: drover host stop --force",
          ),
        ),
      )
      yield* Effect.raceFirst(stopping, giveUp)
      const pid = stopped?.pid ?? null
      const effect = pid === null ? "not-running" : "host-stopped"
      yield* respondOnce("host-stop", { state: "not-running", effect, pid, replayed: stopped?.replayed }, () =>
        pid === null ? "The host is not running." : "The host has stopped.",
      )
    }),
})

export const hostCommands: Commands = {
  "host start": start,
  "host restart": restart,
  "host stop": stop,
  "host status": hostStatus("host-status"),
}
