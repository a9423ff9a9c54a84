import * as Effect from "effect/Effect"
import type { Refusal } from "../../../domain/refusal.ts"
import { type GitPlace, git, gitBytes, gitLines } from "../../os/git.ts"
import type { Delivery } from "./deliveries.ts"
import { type GitPath, identityAt, readable } from "./paths.ts"
import { type Entry, GITLINK_MODE, objectOf } from "./trees.ts"

// A file that has neither all nor none of what a merge brought was either edited, or backed out and then written anew.
// Its content cannot always tell which, so the traces that git and the file system keep are asked too.

/** `in doubt` is left alone by a merge, as an edit is, and yet is no ground for deleting the worktree's copy. */
export type Fate = "stands" | "edited" | "in doubt" | "backed out"

export interface Traces {
  readonly place: GitPlace
  /** The commits since the base, as arguments for `git log`. */
  readonly history: ReadonlyArray<string> | undefined
  /** The checkout with its own index. Files that are only a commit's have none. */
  readonly checkout: GitPlace | undefined
}

const countLines = (place: GitPlace, entry: Entry | undefined): Effect.Effect<ReadonlyMap<string, number>, Refusal> =>
  entry === undefined || entry.startsWith(GITLINK_MODE)
    ? Effect.succeed(new Map())
    : Effect.map(gitBytes({ ...place, outputBytes: Infinity }, "cat-file", "blob", objectOf(entry)), (content) => {
        const counts = new Map<string, number>()
        for (const line of content.toString("latin1").split("\n"))
          if (line !== "") counts.set(line, (counts.get(line) ?? 0) + 1)
        return counts
      })

interface Survival {
  /** Of the lines that a delivery added or removed, the share that is still as it left them. */
  readonly share: number
  readonly removedAny: boolean
}

const survivalOf = Effect.fnUntraced(function* (
  place: GitPlace,
  delivery: Delivery,
  entry: Entry | undefined,
): Effect.fn.Return<Survival, Refusal> {
  const [from, to, now] = yield* Effect.all(
    [countLines(place, delivery.from), countLines(place, delivery.to), countLines(place, entry)],
    { concurrency: 3 },
  )
  const drift = (lines: typeof from, line: string): number => Math.sign((lines.get(line) ?? 0) - (from.get(line) ?? 0))
  const changed = [...new Set([...from.keys(), ...to.keys()])].filter((line) => drift(to, line) !== 0)
  const kept = changed.filter((line) => drift(now, line) === drift(to, line))
  return { share: kept.length / Math.max(changed.length, 1), removedAny: changed.some((line) => drift(to, line) < 0) }
})

/** What history says, where a commit has the file as it was delivered. */
const fateInHistory = Effect.fnUntraced(function* (
  { place, history }: Traces,
  path: GitPath,
  { from, to, landed }: Delivery,
): Effect.fn.Return<Fate | undefined, Refusal> {
  if (history === undefined) return undefined
  const format = ["--raw", "--no-abbrev", "--no-renames", "--no-follow", "--no-show-signature", "--format="]
  const rows = yield* gitLines(place, "log", ...format, ...history, "--", `:(top,literal)${readable(path)}`)
  const newestFirst = rows.map((row) => {
    const [, mode, , object] = row.split(" ")
    return mode === "000000" ? undefined : `${mode} ${object}`
  })
  const delivered = newestFirst.findIndex((entry) => entry === to || (landed && entry === landed.after))
  if (delivered === -1) return undefined
  const wasReverted = newestFirst
    .slice(0, delivered)
    .some((entry) => entry === from || (landed && entry === landed.before))
  return wasReverted ? "backed out" : "edited"
})

/** A reset, a stash and a revert leave an entry in the reflog. `git restore` leaves a new time beside the old content in the index. */
const hasGitRewritten = Effect.fnUntraced(function* (
  checkout: GitPlace,
  path: GitPath,
  { landed }: Delivery,
  sinceMs: number,
): Effect.fn.Return<boolean, Refusal> {
  const undoings = ["--walk-reflogs", "-E", "--grep-reflog=^(reset|revert)", "--max-count=1", "--no-show-signature"]
  const latest = yield* Effect.orElseSucceed(
    git(checkout, "log", ...undoings, "--date=unix", "--format=%gd"),
    () => undefined,
  )
  if (Number(latest?.match(/\{(\d+)\}/)?.[1]) >= Math.floor(sinceMs / 1000)) return true
  const row = yield* git(checkout, "ls-files", "--stage", "--debug", "--", `:(top,literal)${readable(path)}`)
  const [, entry, seconds, nanoseconds] = /^(\d+ \w+) .*?ctime: (\d+):(\d+)/s.exec(row) ?? []
  return entry === landed?.before && Number(seconds) * 1000 + Number(nanoseconds) / 1e6 >= sinceMs
})

/** For a file that differs both from what a merge left and from what it found. `atMs` is when that merge was made. */
export const fateOfChangedFile = Effect.fnUntraced(function* (
  traces: Traces,
  path: GitPath,
  delivery: Delivery,
  now: Entry | undefined,
  atMs: number | undefined,
): Effect.fn.Return<Fate, Refusal> {
  const { place, checkout } = traces
  const { share, removedAny } = yield* survivalOf(place, delivery, now)
  if (share === 1) return "stands"
  if (share === 0 && removedAny) return "backed out"
  // Git never writes into a file, but replaces it.
  if (checkout && delivery.identity !== undefined && identityAt(checkout.cwd, path) === delivery.identity)
    return "edited"
  const inHistory = yield* fateInHistory(traces, path, delivery)
  if (inHistory !== undefined) return inHistory
  if (checkout && atMs !== undefined && (yield* hasGitRewritten(checkout, path, delivery, atMs))) return "backed out"
  return share > 0.5 ? "edited" : "in doubt"
})
