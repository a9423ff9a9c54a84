import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../../domain/refusal.ts"
import type { GitPlace } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import type { Deliveries, Delivery } from "./deliveries.ts"
import type { GitPath } from "./paths.ts"
import {
  type Entry,
  entriesOf,
  GITLINK_MODE,
  mergeFiles,
  renamesBetween,
  type ThreeWays,
  withEntries,
} from "./trees.ts"

/** Files to merge into: those of a checkout, or of a commit. */
export interface Destination {
  readonly place: GitPlace
  readonly tree: string
  readonly head: string | undefined
  readonly branch: string | undefined
}

/** What is left in a checkout of earlier merges. */
export interface Standing {
  /** The base with the work that still stands. A merge brings what the worktree has beyond this. */
  readonly start: string
  readonly files: ReadonlyMap<GitPath, ReadonlyArray<Delivery>>
  /** What the base has, for each of `files`. */
  readonly base: ReadonlyMap<GitPath, Entry>
  readonly backedOut: ReadonlySet<GitPath>
  /** The files in which the very lines that were brought have been changed since. */
  readonly edited: ReadonlyArray<GitPath>
}

type Files = ReadonlyMap<GitPath, Entry>
type Fate = "stands" | "edited" | "backed out"

const threeWays = (...entries: ReadonlyArray<Entry | undefined>): ThreeWays<Entry> | undefined => {
  const [base, ours, theirs] = entries.map((entry) => (entry?.startsWith(GITLINK_MODE) ? undefined : entry))
  return base && ours && theirs ? { base, ours, theirs } : undefined
}

/** The destination's files, with one that was merged and then renamed also under its old name. */
const followRenames = Effect.fnUntraced(function* (
  { place, tree }: Destination,
  base: string,
  delivered: ReadonlyMap<GitPath, Entry | undefined>,
): Effect.fn.Return<Files, Refusal, Home | Scope> {
  const files = new Map(yield* entriesOf(place, tree))
  if (![...delivered].some(([path, entry]) => entry !== undefined && !files.has(path))) return files
  for (const [from, to] of yield* renamesBetween(place, yield* withEntries(place, base, delivered), tree)) {
    // A rename to a name that the worktree took away is that change backed out.
    const entry = delivered.has(to) ? undefined : files.get(to)
    if (entry !== undefined) files.set(from, entry)
  }
  return files
})

/** The fate of one delivery for each file. `earlier` gives the trees that were there to go back to at the time of a merge. */
const fatesOf = Effect.fnUntraced(function* (
  place: GitPlace,
  deliveries: ReadonlyMap<GitPath, Delivery>,
  files: Files,
  earlier: (merge: number | undefined) => Effect.Effect<ReadonlyArray<Files>>,
): Effect.fn.Return<ReadonlyMap<GitPath, Fate>, Refusal> {
  const fates = new Map<GitPath, Fate>()
  const reversals = new Map<GitPath, ThreeWays<Entry>>()
  for (const [path, { from, to, landed, merge }] of deliveries) {
    const now = files.get(path)
    if (now === to || (landed && now === landed.after)) fates.set(path, "stands")
    else if (now === from || (landed && now === landed.before)) fates.set(path, "backed out")
    else if ((yield* earlier(merge)).some((tree) => tree.get(path) === now)) fates.set(path, "backed out")
    else {
      fates.set(path, "edited")
      const reversal = threeWays(to, now, from)
      if (reversal !== undefined) reversals.set(path, reversal)
    }
  }
  // A file that has other edits too has lost the change if taking the change back does nothing to it.
  for (const [path, reversed] of yield* mergeFiles(place, reversals))
    fates.set(path, reversed === files.get(path) ? "backed out" : "stands")
  return fates
})

/** Each file's standing work on top of today's base, which a rebase may have moved. Where the two conflict, the base has settled it. */
const onTopOfBase = Effect.fnUntraced(function* (
  place: GitPlace,
  latest: ReadonlyMap<GitPath, Delivery>,
  base: Files,
): Effect.fn.Return<ReadonlyMap<GitPath, Entry | undefined>, Refusal> {
  const entries = new Map<GitPath, Entry | undefined>()
  const replays = new Map<GitPath, ThreeWays<Entry>>()
  for (const [path, delivery] of latest) {
    const replay = threeWays(delivery.base, base.get(path), delivery.to)
    if (delivery.base === base.get(path)) entries.set(path, delivery.to)
    else if (replay !== undefined) replays.set(path, replay)
  }
  for (const [path, entry] of yield* mergeFiles(place, replays)) if (entry !== base.get(path)) entries.set(path, entry)
  return entries
})

const latestOf = (
  stacks: ReadonlyMap<GitPath, ReadonlyArray<Delivery>>,
  paths: Iterable<GitPath> = stacks.keys(),
): ReadonlyMap<GitPath, Delivery> =>
  new Map(
    [...paths].flatMap(
      (path) =>
        stacks
          .get(path)
          ?.slice(-1)
          .map((delivery) => [path, delivery] as const) ?? [],
    ),
  )

/** Judges earlier merges by what the destination holds now. For each file, the latest that has not been backed out stands. */
export const standingIn = Effect.fnUntraced(function* (
  destination: Destination,
  baseTree: string,
  deliveries: Deliveries,
): Effect.fn.Return<Standing, Refusal, Home | Scope> {
  const { place, branch } = destination
  const stacks = new Map(deliveries.files.map(([path, stack]) => [path, [...stack]]))
  const backedOut = new Set<GitPath>()
  if (stacks.size === 0) return { start: baseTree, files: stacks, base: new Map(), backedOut, edited: [] }

  const delivered = new Map(Array.from(latestOf(stacks), ([path, { to }]) => [path, to]))
  const files = yield* followRenames(destination, baseTree, delivered)
  const earlier = yield* Effect.cachedFunction((merge: number | undefined) => {
    const tips = merge === undefined ? [] : (deliveries.tips[merge] ?? [])
    const commits = new Set(tips.flatMap(([ref, commit]) => (ref === "HEAD" || ref === branch ? commit : [])))
    return Effect.allSuccesses(Array.from(commits, (commit) => entriesOf(place, commit)))
  })
  const edited: Array<GitPath> = []
  for (let open = latestOf(stacks); open.size > 0; ) {
    const gone: Array<GitPath> = []
    for (const [path, fate] of yield* fatesOf(place, open, files, earlier)) {
      if (fate === "edited") edited.push(path)
      if (fate !== "backed out") continue
      gone.push(path)
      backedOut.add(path)
      stacks.get(path)?.pop()
    }
    open = latestOf(stacks, gone)
  }

  const base = yield* entriesOf(place, baseTree)
  const entries = yield* onTopOfBase(place, latestOf(stacks), base)
  return {
    start: yield* withEntries(place, baseTree, entries),
    files: new Map([...stacks].filter(([path]) => entries.has(path))),
    base,
    backedOut,
    edited: edited.filter((path) => entries.has(path)),
  }
})
