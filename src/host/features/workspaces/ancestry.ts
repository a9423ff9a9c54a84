import * as Effect from "effect/Effect"
import type { Refusal } from "../../../domain/refusal.ts"
import { branchAt, type GitPlace, gitLines, runGit } from "../../os/git.ts"
import { commitOf, emptyTree, mergeCommits, treeOf } from "./trees.ts"

// Which of a worktree's commits are the session's own work is asked of git each time, since either side may have been rebased.

/** The entries of a worktree's reflog that stand for a commit made there. */
const MADE_HERE = String.raw`^(commit|cherry-pick|revert|am)\b|\((pick|continue|reword|squash|fixup|edit)\):`
const CAUGHT_UP = String.raw`\(start\):|: Fast-forward$`
const OWN_COMMITS_READ = 50

/** The newest commits that `heads` have in common with any of `others`. */
const commonAncestors = Effect.fnUntraced(function* (
  place: GitPlace,
  heads: ReadonlyArray<string>,
  others: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<string>, Refusal> {
  const [head, ...further] = heads
  if (head === undefined || others.length === 0) return []
  if (further.length === 0 && others.includes(head)) return [head]
  const tip = further.length === 0 ? head : yield* commitOf(place, yield* emptyTree(place), ...heads)
  const { stdout } = yield* runGit(place, ["merge-base", "--all", "--end-of-options", tip, ...others])
  return stdout.toString().split("\n").slice(0, -1)
})

/** Where the branch that a worktree began from and its upstream are now, unless the session's own commits have reached them. */
export const tipsOfBase = Effect.fnUntraced(function* (
  place: GitPlace,
  baseBranch: string | undefined,
  ownCommits: ReadonlyArray<string> = [],
): Effect.fn.Return<ReadonlyArray<string>, Refusal> {
  if (baseBranch === undefined) return []
  const upstream = yield* gitLines(place, "for-each-ref", "--format=%(upstream)", baseBranch)
  const without = ownCommits.map((commit) => `--no-contains=${commit}`)
  return yield* gitLines(place, "for-each-ref", "--format=%(objectname)", ...without, baseBranch, ...upstream)
})

/** The commit that a worktree was last rebased on, if its base branch once had it. That branch may have dropped it since. */
const rebasedOn = Effect.fnUntraced(function* (
  place: GitPlace,
  baseBranch: string,
  ownCommits: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<string>, Refusal> {
  const forkPoint = (yield* runGit(place, ["merge-base", "--fork-point", baseBranch, "HEAD"])).stdout.toString().trim()
  const caughtUpTo = yield* gitLines(
    place,
    "rev-list",
    "--walk-reflogs",
    "-E",
    `--grep-reflog=${CAUGHT_UP}`,
    "HEAD",
    "--",
  )
  if (!caughtUpTo.includes(forkPoint)) return []
  const beyond = ownCommits.length === 0 ? [] : yield* gitLines(place, "rev-list", ...ownCommits, `^${forkPoint}`, "--")
  return ownCommits.every((commit) => beyond.includes(commit)) ? [forkPoint] : []
})

/** The newest commits of a worktree's history that its base commit, or the branch that it began from, has too. */
export const forkPointsOf = Effect.fnUntraced(function* (
  place: GitPlace,
  heads: ReadonlyArray<string>,
  baseCommit: string | undefined,
  baseBranch: string | undefined,
): Effect.fn.Return<ReadonlyArray<string>, Refusal> {
  if (baseCommit === undefined) return []
  if (heads.length === 1 && heads[0] === baseCommit) return heads
  const madeHere = ["--walk-reflogs", "-E", `--grep-reflog=${MADE_HERE}`, `--max-count=${OWN_COMMITS_READ}`]
  const ownCommits = heads.length === 0 ? [] : yield* gitLines(place, "rev-list", ...madeHere, "HEAD", "--")
  const isApart = baseBranch !== undefined && heads.length > 0 && (yield* branchAt(place)) !== baseBranch
  const tips = isApart
    ? [...(yield* tipsOfBase(place, baseBranch, ownCommits)), ...(yield* rebasedOn(place, baseBranch, ownCommits))]
    : []
  // After a rebase on both sides, `git gc` may have taken the base commit.
  const began = yield* gitLines(
    place,
    "rev-list",
    "--no-walk",
    "--ignore-missing",
    "--end-of-options",
    baseCommit,
    "--",
  )
  const common = yield* commonAncestors(place, heads, [...began, ...tips])
  return common.length > 0 ? common : began
})

export interface Base {
  /** There are several where the worktree has merged one line of history into another. */
  readonly commits: ReadonlyArray<string>
  readonly tree: string
}

/** What a worktree's changes count from, towards a checkout that is at `head`. */
export const baseOf = Effect.fnUntraced(function* (
  place: GitPlace,
  { heads, forkPoints }: { readonly heads: ReadonlyArray<string>; readonly forkPoints: ReadonlyArray<string> },
  head: string | undefined,
): Effect.fn.Return<Base, Refusal> {
  const common = head === undefined ? [] : yield* commonAncestors(place, heads, [head, ...forkPoints])
  const commits = common.length > 0 ? common : forkPoints
  let [joined] = commits
  if (joined === undefined) return { commits, tree: yield* emptyTree(place) }
  for (const commit of commits.slice(1))
    joined = yield* commitOf(place, (yield* mergeCommits(place, joined, commit)).tree, joined, commit)
  return { commits, tree: yield* treeOf(place, joined) }
})
