import { randomUUID } from "node:crypto"
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Scope } from "effect/Scope"
import { PROCESS_FAMILY_VARIABLE } from "../../../domain/protocol.ts"
import { messageOf } from "../../../domain/refusal.ts"
import { fingerprint } from "../../os/digest.ts"
import type { HomeService } from "../../os/home.ts"
import { descendantsOf, endFamily, type Family, isSame, membersOf } from "../../os/process-family.ts"
import { type ProcessEntry, type ProcessIdentity, processTable } from "../../os/process-table.ts"
import { type RunFailure, runFailure } from "../run-failure.ts"
import { type Child, startChild, stderrTail } from "./child-process.ts"
import type { Place, Runtime, Site } from "./runtime.ts"
import { scratchFolder, writeScratchFile } from "./scratch.ts"

// Each living family has a note in the home, for a host to find once its keeper has died.
// The notes are not synced, because a power cut ends the processes too.

const MEND_EVERY = "1 second"

/** Ties a note to its home, so that a host in a copy of the home leaves the original's agents alone. */
const notePrefix = (home: HomeService): string => `${fingerprint(home.path)}.`

const identityOf = ({ pid, started }: ProcessIdentity): ProcessIdentity => ({ pid, started })

const hasSurvivors = (groupId: number): boolean => Either.isRight(Either.try(() => process.kill(-groupId, 0)))

const open = Effect.fnUntraced(function* (
  home: HomeService,
  { session, environment, caller, keeperId }: Site,
): Effect.fn.Return<Place, RunFailure, Scope> {
  const id = `${notePrefix(home)}${randomUUID()}.${keeperId}`
  const note = join(home.file("processes"), id)
  const stderr = stderrTail()
  const children = new Set<Child>()
  let known: ReadonlyArray<ProcessIdentity> = []
  let isClosed = false

  yield* Effect.acquireRelease(
    Effect.try({
      try: () => {
        mkdirSync(home.file("processes"), { recursive: true, mode: 0o700 })
        writeFileSync(note, "[]")
      },
      catch: (cause) => runFailure("storage_full", `Cannot write ${note}: ${messageOf(cause)}`),
    }),
    () =>
      Effect.gen(function* () {
        yield* endFamily({ id, known })
        yield* Effect.forEach(children, ({ exited }) => Effect.timeoutOption(Effect.interruptible(exited), "1 second"))
        for (const { process } of children) for (const pipe of process.stdio) pipe?.destroy()
        isClosed = true
        rmSync(note, { force: true })
      }),
  )

  const remember = (members: ReadonlyArray<ProcessIdentity>): void => {
    known = members.map(identityOf)
    if (isClosed) return
    // Without the list the marker still finds nearly every member, so a full disk does not fail the run.
    Either.try(() => writeFileSync(note, JSON.stringify(known)))
  }

  /** People delete `run/` when they take it for stale. A home that has lost its lock too is being deleted whole. */
  const putNoteBack = (): void => {
    if (existsSync(note) || !existsSync(home.file("lock"))) return
    mkdirSync(home.file("processes"), { recursive: true, mode: 0o700 })
    remember(known)
  }
  yield* Effect.try(putNoteBack).pipe(Effect.ignore, Effect.delay(MEND_EVERY), Effect.forever, Effect.forkScoped)

  const adopt = (child: Child): void => {
    const { pid = 0 } = child.process
    const leader = processTable.one(pid)
    children.add(child)
    child.process.once("close", () => children.delete(child))
    if (leader !== undefined) remember([...known, leader])
    child.process.once("exit", () => {
      // While any of its group lives, the leader's pid cannot have been given to a stranger.
      const orphans = hasSurvivors(pid) ? processTable.all().filter(({ group }) => group === pid) : []
      const others = known.filter((one) => one.pid !== pid && processTable.one(one.pid)?.started === one.started)
      remember([...others, ...orphans])
    })
  }

  const findStrays = (): ReadonlyArray<ProcessEntry> => {
    const members = membersOf({ id, known })
    const leaders = members.filter(({ parent }) => parent === process.pid)
    const agent = descendantsOf(leaders, members)
    return members.filter((member) => !agent.some((one) => isSame(one, member)))
  }

  return {
    launch: (command, variables) =>
      startChild(
        command,
        session.setup.workspace.path,
        { ...environment, ...variables, [PROCESS_FAMILY_VARIABLE]: id },
        stderr,
        caller.umask,
      ).pipe(Effect.tap(adopt), Effect.uninterruptible),
    provide: (name, content) => writeScratchFile(scratchFolder(home, session.id), name, content),
    stderr: stderr.text,
    mark: Effect.sync(() => {
      const spared = membersOf({ id, known })
      return Effect.suspend(() => endFamily({ id, known }, () => spared))
    }),
    strays: {
      list: Effect.sync(() => {
        const strays = findStrays()
        return strays.filter(({ parent }) => !strays.some(({ pid }) => pid === parent)).map((job) => job.commandLine())
      }),
      endOthers: Effect.suspend(() => {
        const strays = findStrays()
        const withOffspring = (): ReadonlyArray<ProcessIdentity> => descendantsOf(strays, processTable.all())
        remember([...known, ...strays])
        return endFamily({ id, known }, withOffspring)
      }),
    },
  }
})

const readNote = (home: HomeService, id: string): Family => ({
  id,
  known: Either.getOrElse(
    Either.try(
      (): ReadonlyArray<ProcessIdentity> =>
        JSON.parse(readFileSync(join(home.file("processes"), id), "utf8")).map(identityOf),
    ),
    () => [],
  ),
})

const reap = Effect.fnUntraced(function* (
  home: HomeService,
  isDead: (keeperId: string | undefined) => boolean,
): Effect.fn.Return<void> {
  const folder = home.file("processes")
  const ids = Either.getOrElse(
    Either.try(() => readdirSync(folder)),
    () => [],
  ).filter((id) => id.startsWith(notePrefix(home)) && isDead(id.split(".")[2]))
  yield* Effect.forEach(ids, (id) => endFamily(readNote(home, id)), { concurrency: "unbounded" })
  for (const id of ids) rmSync(join(folder, id), { force: true })
})

/** Runs agents as ordinary processes of the host's user. */
export const localRuntime = (home: HomeService): Runtime => ({
  open: (site) => open(home, site),
  reap: (isDead) => reap(home, isDead),
  leftovers: Effect.succeed([]),
})
