import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Refusal } from "../../../domain/refusal.ts"
import type { GitPlace } from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import type { Base } from "./ancestry.ts"
import type { Deliveries, Delivery } from "./deliveries.ts"
import type { Fate, Traces } from "./fates.ts"
import { fateOfChangedFile } from "./fates.ts"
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
  /** The checkout with its own index, where the files are a checkout's. */
  readonly checkout?: GitPlace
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
  /** Those of them that may instead have been backed out, and then written anew. */
  readonly inDoubt: ReadonlyArray<GitPath>
}

type Files = ReadonlyMap<GitPath, Entry>

const threeWays = (...entries: ReadonlyArray<Entry | undefined>): ThreeWays<Entry> | undefined => {
  const [base, ours, theirs] = entries.map((entry) => (entry?.startsWith(GITLINK_MODE) ? undefined : entry))
  return base && ours && theirs ? { base, ours, theirs } : undefined
}

/** What the destination has under a new name, for each file that was merged and that it lacks. */
const renamedIn = Effect.fnUntraced(function* (
  { place, tree }: Destination,
  files: Files,
  base: string,
  delivered: ReadonlyMap<GitPath, Entry | undefined>,
): Effect.fn.Return<Files, Refusal, Home | Scope> {
  const renamed = new Map<GitPath, Entry>()
  if (![...delivered].some(([path, entry]) => entry !== undefined && !files.has(path))) return renamed
  for (const [from, to] of yield* renamesBetween(place, yield* withEntries(place, base, delivered), tree)) {
    // A rename to a name that the worktree took away is that change backed out.
    const entry = delivered.has(to) ? undefined : files.get(to)
    if (entry !== undefined) renamed.set(from, entry)
  }
  return renamed
})

interface Evidence extends Traces {
  readonly files: Files
  readonly renamed: Files
  readonly merges: Deliveries["merges"]
  /** The trees that there were to go back to at the time of a merge, and today's base. */
  readonly earlier: (merge: number | undefined) => Effect.Effect<ReadonlyArray<Files>>
}

/** The fate of one delivery for each file. */
const fatesOf = Effect.fnUntraced(function* (
  deliveries: ReadonlyMap<GitPath, Delivery>,
  evidence: Evidence,
): Effect.fn.Return<ReadonlyMap<GitPath, Fate>, Refusal> {
  const { place, files, renamed, merges, earlier } = evidence
  const nowAt = (path: GitPath): Entry | undefined => files.get(path) ?? renamed.get(path)
  const fates = new Map<GitPath, Fate>()
  const reversals = new Map<GitPath, ThreeWays<Entry>>()
  for (const [path, { from, to, landed, merge }] of deliveries) {
    const now = nowAt(path)
    const reversal = threeWays(to, now, from)
    if (now === to || (landed && now === landed.after)) fates.set(path, "stands")
    else if (now === from || (landed && now === landed.before)) fates.set(path, "backed out")
    else if ((yield* earlier(merge)).some((tree) => tree.get(path) === now)) fates.set(path, "backed out")
    else if (reversal !== undefined) reversals.set(path, reversal)
  }
  // A file that has other edits too has lost the change if taking the change back does nothing to it.
  for (const [path, reversed] of yield* mergeFiles(place, reversals))
    if (reversed === nowAt(path)) fates.set(path, "backed out")
  for (const [path, delivery] of deliveries) {
    if (fates.has(path)) continue
    const atMs = delivery.merge === undefined ? undefined : merges[delivery.merge]?.atMs
    const fate = yield* fateOfChangedFile(evidence, path, delivery, nowAt(path), atMs)
    // Git takes any file that is half alike for a rename.
    const isMerelyAlike = renamed.has(path) && delivery.from === undefined && fate !== "stands"
    fates.set(path, isMerelyAlike ? "backed out" : fate)
  }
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
  { tree: baseTree, commits }: Base,
  { files: delivered, merges }: Deliveries,
): Effect.fn.Return<Standing, Refusal, Home | Scope> {
  const { place, head, branch, checkout } = destination
  const stacks = new Map(delivered.map(([path, stack]) => [path, [...stack]]))
  const backedOut = new Set<GitPath>()
  if (stacks.size === 0) return { start: baseTree, files: stacks, base: new Map(), backedOut, edited: [], inDoubt: [] }

  const [base, files] = yield* Effect.all([entriesOf(place, baseTree), entriesOf(place, destination.tree)], {
    concurrency: 2,
  })
  const latest = new Map(Array.from(latestOf(stacks), ([path, { to }]) => [path, to]))
  const renamed = yield* renamedIn(destination, files, baseTree, latest)
  const earlier = yield* Effect.cachedFunction((merge: number | undefined) => {
    const tips = merge === undefined ? [] : (merges[merge]?.tips ?? [])
    const then = new Set(tips.flatMap(([ref, commit]) => (ref === "HEAD" || ref === branch ? commit : [])))
    return Effect.allSuccesses([Effect.succeed(base), ...Array.from(then, (commit) => entriesOf(place, commit))])
  })
  const history = head === undefined ? undefined : [head, "--not", ...commits]
  const evidence = { place, checkout, history, files, renamed, merges, earlier }
  const fates = new Map<GitPath, Fate>()
  for (let open = latestOf(stacks); open.size > 0; ) {
    const gone: Array<GitPath> = []
    for (const [path, fate] of yield* fatesOf(open, evidence)) {
      fates.set(path, fate)
      if (fate !== "backed out") continue
      gone.push(path)
      backedOut.add(path)
      stacks.get(path)?.pop()
    }
    open = latestOf(stacks, gone)
  }

  const entries = yield* onTopOfBase(place, latestOf(stacks), base)
  const standing = [...entries.keys()]
  return {
    start: yield* withEntries(place, baseTree, entries),
    files: new Map([...stacks].filter(([path]) => entries.has(path))),
    base,
    backedOut,
    edited: standing.filter((path) => fates.get(path) !== "stands"),
    inDoubt: standing.filter((path) => fates.get(path) === "in doubt"),
  }
})
