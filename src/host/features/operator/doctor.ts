import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs"
import type { Database } from "better-sqlite3"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { formatBytes, MiB } from "../../../domain/limits.ts"
import type { Check, Finding } from "../../../domain/maintenance.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import type { Steps } from "../../../domain/steps.ts"
import { damageIn, openReadOnly, using } from "../../../eventlog/backup.ts"
import { decodeEvent, type EventRow } from "../../../eventlog/codec.ts"
import { requireNotTruncated, requireWritable } from "../../../eventlog/database.ts"
import { checkFormat } from "../../../eventlog/format.ts"
import { drawingOn, reserveBeside } from "../../../eventlog/reserve.ts"
import { damagedLog, explainFault } from "../../../eventlog/storage-faults.ts"
import { sessionStateAudit } from "../../../projections/session-state-audit.ts"
import { SESSION_STATES } from "../../../projections/session-states.ts"
import { runnerCatalog } from "../../keeper/runners/catalog.ts"
import { Runners } from "../../keeper/runners/runner.ts"
import { Config } from "../../os/config.ts"
import { readConnection } from "../../os/connections.ts"
import { checkoutOf } from "../../os/folders.ts"
import { Home, type HomeService } from "../../os/home.ts"
import { requireLocalDisk } from "../../os/home-lock.ts"
import { defaultAgent, installationCheck, surveyAgents } from "../definitions/catalog.ts"
import { examineSearch } from "../search/health.ts"
import { examineWorktrees } from "../workspaces/location.ts"
import { examineRuntimes } from "./runtime-examination.ts"

const LOW_SPACE_BYTES = 200 * MiB
const FAULTS_SHOWN = 10

type Examination = Effect.Effect<ReadonlyArray<Finding>, Refusal, Home | Config | Runners>

const ok = (message: string): Finding => ({ status: "ok", message })
const warning = (message: string): Finding => ({ status: "warning", message })
const problem = (message: string): Finding => ({ status: "problem", message })

const examining = (file: string, look: () => Finding): Examination =>
  Effect.try({ try: () => [look()], catch: (cause) => explainFault(file, cause) })

const examineHome = ({ path }: HomeService): Examination =>
  examining(path, () => {
    if (!existsSync(path)) return ok(`${path} will be made by the first command.`)
    accessSync(path, constants.W_OK)
    const { mode, uid } = statSync(path)
    const { type, bavail, bsize } = statfsSync(path)
    if (process.platform === "linux") requireLocalDisk(path, type)
    if (uid !== process.getuid?.())
      return problem(`${path} belongs to another user. Set DROVER_HOME to a folder of your own.`)
    if ((mode & 0o077) !== 0) return warning(`Others can look into ${path}. Run: chmod 700 ${path}`)
    const free = `${path} has ${formatBytes(bavail * bsize)} free.`
    return bavail * bsize < LOW_SPACE_BYTES ? warning(`${free} Free some disk space, or see: drover clean`) : ok(free)
  })

/** The sessions whose stored state is not what their events lead to. */
const sessionsMisstated = (db: Database): ReadonlyArray<string> => {
  if (db.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?").get(SESSION_STATES) === undefined) return []
  const rows: Array<string> = []
  const step = sessionStateAudit(db, ({ row, problem }) => rows.push(`${row} ${problem}`))
  // One snapshot, since a host may be writing.
  db.transaction(() => {
    while (!step());
  })()
  return rows
}

const examineOpenLog = (db: Database): Finding => {
  const format = checkFormat(db)
  const damage = damageIn(db)
  if (damage !== undefined) throw damagedLog(db.name, damage)
  const undecodable: Array<string> = []
  let count = 0
  for (const row of format === 0 ? [] : db.prepare<[], EventRow>("SELECT * FROM events").iterate()) {
    count += 1
    if (decodeEvent(row).type === "undecodable") undecodable.push(`${row.sequence} (${row.sessionId ?? row.type})`)
  }
  const garbled = db.prepare<[], number>("SELECT sequence FROM texts WHERE NOT json_valid(body)").pluck().all()
  undecodable.push(...garbled.map((sequence) => `${sequence} (its text)`))
  if (undecodable.length > 0) {
    const shown = undecodable.slice(0, FAULTS_SHOWN).join(", ")
    return problem(
      `${undecodable.length} event(s) cannot be decoded: ${shown}. Install a newer Drover, or restore a backup. All else is served.`,
    )
  }
  const misstated = sessionsMisstated(db)
  if (misstated.length === 0) return ok(`${db.name} is sound: format ${format}, ${count} events.`)
  const shown = misstated.slice(0, FAULTS_SHOWN).join("; ")
  return problem(
    `${misstated.length} stored session state(s) do not match the log: ${shown}. Run: drover projections rebuild ${SESSION_STATES}`,
  )
}

const examineLog = (home: HomeService): Examination =>
  examining(home.file("log"), () => {
    const file = home.file("log")
    requireNotTruncated(file)
    if (!existsSync(file)) return ok("There is no log yet.")
    requireWritable(file)
    return drawingOn(reserveBeside(file), () => using(openReadOnly(file), examineOpenLog))
  })

const examineConfig: Examination = Effect.gen(function* () {
  const home = yield* Home
  const settings = yield* (yield* Config).refresh
  const connections = Object.keys(settings.connections ?? {})
  yield* Effect.forEach(connections, (name) =>
    Effect.try({ try: () => readConnection(home, settings, name), catch: (cause) => explainFault(name, cause) }),
  )
  return [
    ok(
      existsSync(home.file("config"))
        ? `${home.file("config")} is valid.`
        : "There is no config.json, so the defaults apply.",
    ),
  ]
})

const examineAgents = Effect.fnUntraced(function* (directory: string): Steps<Examination> {
  const { definitions, problems } = yield* surveyAgents(checkoutOf(directory))
  const installed = definitions.filter(yield* installationCheck(process.env.PATH))
  const local = definitions.filter(({ runtime = "local" }) => runtime === "local")
  const absent = local.filter((definition) => definition.file !== undefined && !installed.includes(definition))
  return [
    ok(`Installed: ${installed.map(({ name }) => name).join(", ")}.`),
    ...problems.map(({ message }) => problem(message)),
    ...absent.map(({ file, command, runner }) =>
      warning(`${file} needs ${command?.[0] ?? runner}, which is not on your PATH. Install it.`),
    ),
    yield* Effect.match(defaultAgent(process.env.PATH), {
      onFailure: ({ message }) => warning(message),
      onSuccess: ({ name }) => ok(`The default agent is ${name}.`),
    }),
  ]
})

/** Looks at everything that a host needs, and changes nothing. */
export const doctor = (
  home: HomeService,
  directory: string,
): Effect.Effect<{ readonly checks: ReadonlyArray<Check> }> => {
  const examinations: Readonly<Record<string, Examination>> = {
    home: examineHome(home),
    log: examineLog(home),
    worktrees: Effect.sync(() => examineWorktrees(home)),
    config: examineConfig,
    agents: examineAgents(directory),
    runtimes: examineRuntimes,
    search: Effect.map(Config, (config) => examineSearch(home, config.current())),
  }
  const examine = ([name, examination]: [string, Examination]): Effect.Effect<
    ReadonlyArray<Check>,
    never,
    Home | Config | Runners
  > =>
    Effect.match(examination, {
      onFailure: ({ message }) => [{ name, ...problem(message) }],
      onSuccess: (findings) => findings.map((finding) => ({ name, ...finding })),
    })
  return Effect.forEach(Object.entries(examinations), examine).pipe(
    Effect.map((checks) => ({ checks: checks.flat() })),
    Effect.provide(
      Layer.provideMerge(Config.layer, Layer.merge(Layer.succeed(Home, home), Layer.succeed(Runners, runnerCatalog))),
    ),
  )
}
