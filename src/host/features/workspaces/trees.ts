import { join } from "node:path"
import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { type Refusal, refusal } from "../../../domain/refusal.ts"
import {
  DIFF_TREES,
  feeding,
  type GitPlace,
  git,
  gitRecords,
  PLAINLY,
  records,
  runGit,
  withVariables,
} from "../../os/git.ts"
import type { Home } from "../../os/home.ts"
import type { GitPath } from "./paths.ts"
import { stagingFolder } from "./staging.ts"

// Git's trees as values. Nothing here reads or writes a checkout.

/** What a tree has at a path: a mode and an object's id, with a space between. */
export type Entry = string

export const modeOf = (entry: Entry): string => entry.slice(0, entry.indexOf(" "))
export const objectOf = (entry: Entry): string => entry.slice(entry.indexOf(" ") + 1)

export const GITLINK_MODE = "160000"
const ABSENT_MODE = "000000"

export interface Change {
  readonly path: GitPath
  readonly before: Entry | undefined
  readonly after: Entry | undefined
}

/** Whether it concerns a submodule or a nested repository. */
export const isNested = ({ before, after }: Change): boolean =>
  [before, after].some((entry) => entry?.startsWith(GITLINK_MODE))

const entryOf = (mode: string | undefined, object: string | undefined): Entry | undefined =>
  mode === ABSENT_MODE ? undefined : `${mode} ${object}`

const changeOf = (record: ReadonlyArray<string>): Change => {
  const [details, path] = record as [string, GitPath]
  const [modeBefore, modeAfter, before, after] = details.slice(1).split(" ")
  return { path, before: entryOf(modeBefore, before), after: entryOf(modeAfter, after) }
}

/** The files that differ, and with "folders too" the trees on the way to them. */
export const changesBetween = (
  place: GitPlace,
  from: string,
  to: string,
  what: "files" | "folders too" = "files",
): Effect.Effect<ReadonlyArray<Change>, Refusal> =>
  from === to
    ? Effect.succeed([])
    : Effect.map(
        gitRecords(place, ...DIFF_TREES, ...(what === "files" ? [] : ["-t"]), "-z", "--end-of-options", from, to),
        (rows) => chunksOf(rows, 2).map(changeOf),
      )

/** Where each file of `from` that git takes for renamed is in `to`. */
export const renamesBetween = (
  place: GitPlace,
  from: string,
  to: string,
): Effect.Effect<ReadonlyMap<GitPath, GitPath>, Refusal> =>
  Effect.map(
    gitRecords(place, ...DIFF_TREES, "-z", "--name-status", "-M", "--diff-filter=R", "--end-of-options", from, to),
    (rows) => new Map(chunksOf(rows, 3).map((row) => row.slice(1) as [GitPath, GitPath])),
  )

/** Every file of a tree, or of a commit. */
export const entriesOf = (place: GitPlace, tree: string): Effect.Effect<ReadonlyMap<GitPath, Entry>, Refusal> =>
  Effect.map(gitRecords(place, "ls-tree", "-r", "-z", "--full-tree", "--end-of-options", tree), (rows) => {
    const entries = new Map<GitPath, Entry>()
    for (const row of rows) {
      const tab = row.indexOf("\t")
      entries.set(row.slice(tab + 1), row.slice(0, tab).replace(/ \w+ /, " "))
    }
    return entries
  })

export const emptyTree = (place: GitPlace): Effect.Effect<string, Refusal> =>
  git(place, "hash-object", "-t", "tree", "/dev/null")

export const treeOf = (place: GitPlace, commit: string): Effect.Effect<string, Refusal> =>
  git(place, "rev-parse", "--verify", "--end-of-options", `${commit}^{tree}`)

/** The same place, with a scratch index that holds a tree. */
export const withIndexOf = Effect.fnUntraced(function* (
  place: GitPlace,
  tree: string,
): Effect.fn.Return<GitPlace, Refusal, Home | Scope> {
  const indexed = withVariables(
    { ...place, settings: PLAINLY },
    { GIT_INDEX_FILE: join(yield* stagingFolder, "index") },
  )
  yield* git(indexed, "read-tree", "--end-of-options", tree)
  return indexed
})

/** A tree with some of its entries replaced, or taken out. */
export const withEntries = Effect.fnUntraced(function* (
  place: GitPlace,
  tree: string,
  entries: ReadonlyMap<GitPath, Entry | undefined>,
): Effect.fn.Return<string, Refusal, Home | Scope> {
  if (entries.size === 0) return tree
  const indexed = yield* withIndexOf(place, tree)
  const absent = `0 ${"0".repeat(tree.length)}`
  const rows = Array.from(entries, ([path, entry = absent]) => `${entry}\t${path}`)
  yield* git(feeding(indexed, rows), "update-index", "-z", "--index-info")
  return yield* git(indexed, "write-tree", "--missing-ok")
})

export const commitOf = (
  place: GitPlace,
  tree: string,
  ...parents: ReadonlyArray<string>
): Effect.Effect<string, Refusal> =>
  git(place, "commit-tree", ...parents.flatMap((parent) => ["-p", parent]), "-m", "Drover", "--end-of-options", tree)

export interface MergedTree {
  /** A file that conflicts has markers in it. */
  readonly tree: string
  readonly conflicts: ReadonlyArray<GitPath>
}

export const mergeCommits = (place: GitPlace, ours: string, theirs: string): Effect.Effect<MergedTree, Refusal> =>
  Effect.flatMap(
    runGit(place, ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]),
    ({ status, stdout, stderr }) => {
      const [tree, ...conflicts] = records(stdout.toString("latin1"))
      if (tree === undefined) return refusal("git_failed", `A merge needs git 2.38 or later. git said: ${stderr}`)
      // A conflict between renamed folders belongs to no file.
      return Effect.succeed({
        tree,
        conflicts: status === 0 || conflicts.length > 0 ? conflicts : ["a renamed folder"],
      })
    },
  )

export interface ThreeWays<Side> {
  readonly base: Side
  readonly ours: Side
  readonly theirs: Side
}

/** Git 2.38 takes a merge's base only from history, so the trees are given one. */
export const mergeTrees = Effect.fnUntraced(function* (
  place: GitPlace,
  { base, ours, theirs }: ThreeWays<string>,
): Effect.fn.Return<MergedTree, Refusal> {
  if (theirs === base || theirs === ours) return { tree: ours, conflicts: [] }
  if (ours === base) return { tree: theirs, conflicts: [] }
  const root = yield* commitOf(place, base)
  const sides = yield* Effect.all([commitOf(place, ours, root), commitOf(place, theirs, root)], { concurrency: 2 })
  return yield* mergeCommits(place, ...sides)
})

/** Merges single files, all in one go. Those that conflict are missing from the result. */
export const mergeFiles = Effect.fnUntraced(function* (
  place: GitPlace,
  files: ReadonlyMap<GitPath, ThreeWays<Entry>>,
): Effect.fn.Return<ReadonlyMap<GitPath, Entry>, Refusal> {
  if (files.size === 0) return new Map()
  // Under numbers for names they make a flat tree, in which no path can be in another's way.
  const flatTree = (side: keyof ThreeWays<Entry>): Effect.Effect<string, Refusal> => {
    const rows = Array.from(files.values(), (file, at) => `${file[side].replace(" ", " blob ")}\t${at}`)
    return git(feeding(place, rows), "mktree", "-z")
  }
  const trees = yield* Effect.all(
    { base: flatTree("base"), ours: flatTree("ours"), theirs: flatTree("theirs") },
    { concurrency: 3 },
  )
  const { tree, conflicts } = yield* mergeTrees(place, trees)
  const merged = new Map(yield* entriesOf(place, tree))
  for (const name of conflicts) merged.delete(name)
  return new Map(
    [...files.keys()].flatMap((path, at) => {
      const entry = merged.get(String(at))
      return entry === undefined ? [] : [[path, entry]]
    }),
  )
})
