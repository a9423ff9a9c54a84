import * as Effect from "effect/Effect"
import { PROCESS_FAMILY_VARIABLE } from "../../domain/protocol.ts"
import { type ProcessEntry, type ProcessIdentity, processTable, withKin } from "./process-table.ts"
import { sharedDaemonsAmong } from "./shared-daemons.ts"

const POLITE_MS = 2000
const FORCED_MS = 2000
const LONGEST_POLL_MS = 50

/** The processes that descend from one agent. */
export interface Family {
  /** The value of the marker variable that its members inherit. */
  readonly id: string
  readonly known: ReadonlyArray<ProcessIdentity>
}

export const isSame = (a: ProcessIdentity, b: ProcessIdentity): boolean => a.pid === b.pid && a.started === b.started

/**
 * The marker finds a member that has become a daemon, and kinship finds one that has cleared its environment.
 * Nothing is matched by pid alone, so a recycled pid is never taken for a member. A shared daemon is no member.
 */
export const membersOf = ({ id, known }: Family): ReadonlyArray<ProcessEntry> => {
  const ownGroup = processTable.one(process.pid)?.group
  const others = processTable.all().filter(({ group }) => group !== ownGroup && group > 1)
  const isMember = (entry: ProcessEntry): boolean =>
    known.some((one) => isSame(one, entry)) || entry.variable(PROCESS_FAMILY_VARIABLE) === id
  const members = [...withKin(others.filter(isMember), others)]
  const shared = sharedDaemonsAmong(members)
  return members.filter((member) => !shared.has(member))
}

/** Some processes, with all that descend from them. */
export const descendantsOf = (
  ancestors: ReadonlyArray<ProcessEntry>,
  among: ReadonlyArray<ProcessEntry>,
): ReadonlyArray<ProcessEntry> => {
  const found = new Set(among.filter((entry) => ancestors.some((one) => isSame(one, entry))))
  for (const { pid } of found) for (const entry of among) if (entry.parent === pid) found.add(entry)
  return [...found]
}

const signal = ({ pid }: ProcessIdentity, name: NodeJS.Signals): void => {
  try {
    process.kill(pid, name)
  } catch {
    // It has just gone, or has become another user's.
  }
}

/** Ends a family's members, all but `spared`: with SIGTERM, then with SIGKILL. It returns once they are gone. */
export const endFamily = Effect.fnUntraced(function* (
  family: Family,
  spared: () => ReadonlyArray<ProcessIdentity> = () => [],
): Effect.fn.Return<void> {
  let asked: ReadonlyArray<ProcessIdentity> = []
  let waitedMs = 0
  let pollMs = 2
  while (waitedMs < POLITE_MS + FORCED_MS) {
    const exempt = spared()
    // Those seen before stay known, since a parent's death cuts the tie to its children.
    const left = membersOf({ id: family.id, known: [...family.known, ...asked] }).filter(
      (member) => !exempt.some((one) => isSame(one, member)),
    )
    if (left.length === 0) return
    for (const member of left) {
      if (waitedMs >= POLITE_MS) signal(member, "SIGKILL")
      else if (!asked.some((one) => isSame(one, member))) signal(member, "SIGTERM")
    }
    asked = left
    yield* Effect.sleep(pollMs)
    waitedMs += pollMs
    pollMs = Math.min(2 * pollMs, LONGEST_POLL_MS)
  }
  yield* Effect.logWarning(`These processes outlived SIGKILL: ${asked.map(({ pid }) => pid).join(" ")}`)
})
