import { closeSync, writeSync } from "node:fs"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import type { Invocation } from "../domain/maintenance.ts"
import { STARTUP_DESCRIPTOR, type StartupNotice } from "../domain/protocol.ts"
import type { Refusal } from "../domain/refusal.ts"
import { explainFault } from "../eventlog/storage-faults.ts"
import { Purpose } from "./core/lifetime.ts"
import { stopAbsentHost } from "./features/operator/absent-host.ts"
import { backUp, restore } from "./features/operator/backups.ts"
import { doctor } from "./features/operator/doctor.ts"
import { homeAt } from "./os/home.ts"
import { hostLog } from "./os/host-log.ts"
import { serve } from "./serve.ts"

// The host's entry point. The CLI runs it with one argument, and hears back on a descriptor of its own.

const invocation: Invocation = JSON.parse(process.argv[2] ?? "{}")
const home = homeAt(invocation.home)
process.title = "drover-host"

let hasAnnounced = false
const announce = (message: StartupNotice<object>): void => {
  if (hasAnnounced) return
  hasAnnounced = true
  try {
    writeSync(STARTUP_DESCRIPTOR, JSON.stringify(message))
    closeSync(STARTUP_DESCRIPTOR)
  } catch {
    // The command that started this host has gone, and others may still want it.
  }
}

const logger = hostLog(home.file("hostLog"), invocation.task === "serve" && invocation.foreground)

// Memory may be in any state after this, and the log is safe at every moment, so the next host starts clean.
process.on("uncaughtException", (cause) => {
  Effect.runSync(Effect.provide(Effect.logFatal("The host crashed.", Cause.die(cause)), logger))
  process.exit(1)
})

const fail = (cause: Cause.Cause<unknown>): Effect.Effect<number> => {
  const error = explainFault(home.file("log"), Cause.squash(cause))
  announce({ error: error.body })
  return Effect.as(error.kind === "conflict" ? Effect.void : Effect.logError(error.message, cause), 1)
}

/** `EX_TEMPFAIL`, on which a service manager starts the host again. */
const EXIT_TO_BE_RESTARTED = 75
let exitCode = 0

const carryOut = (): Effect.Effect<object, Refusal> => {
  switch (invocation.task) {
    case "serve":
      return serve(home, () => announce({ done: {} }), invocation.isRevival).pipe(
        Effect.provideService(Purpose, invocation.foreground ? "service" : "on-demand"),
        Effect.map((reason) => {
          if (reason === "restarted" && invocation.foreground) exitCode = EXIT_TO_BE_RESTARTED
          return {}
        }),
      )
    case "backup":
      return backUp(home, invocation.file, invocation.overwrite, invocation.key)
    case "restore":
      return restore(home, invocation.file, invocation.key)
    case "stop":
      return stopAbsentHost(home, invocation, Effect.provideService(serve(home, constVoid), Purpose, "settling"))
    case "doctor":
      return doctor(home, invocation.directory)
  }
}

carryOut().pipe(
  Effect.map((done) => announce({ done })),
  Effect.matchCauseEffect({ onSuccess: () => Effect.succeed(exitCode), onFailure: fail }),
  Effect.map((code) => process.exit(code)),
  Effect.provide(logger),
  Effect.withTracerEnabled(false),
  Effect.runFork,
)
