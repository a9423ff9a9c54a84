import { isUtf8 } from "node:buffer"
import { join, relative } from "node:path"
import * as Effect from "effect/Effect"
import { inScope, isInside } from "../../domain/authority.ts"
import type { ChangedFile } from "../../domain/operations/workers.ts"
import { refusal } from "../../domain/refusal.ts"
import type { Handler } from "../api/handler.ts"
import { checkoutOf, isCheckout, isFolder } from "../folders.ts"
import { resolveSession } from "../queries/resolve.ts"
import { DIFF_TREES, git, gitBytes, records } from "./git.ts"
import { nestedIn } from "./nested.ts"
import { snapshotOf } from "./snapshots.ts"
import { openUntrusted } from "./untrusted.ts"
import { placeOf, worktreeAround } from "./worktrees.ts"

const changedFile = (record: string): ChangedFile => {
  const [added, removed, ...path] = record.split("\t")
  return {
    path: path.join("\t"),
    added: added === "-" ? null : Number(added),
    removed: removed === "-" ? null : Number(removed),
  }
}

export const diff: Handler<"diff"> = ({ sessionId, stat }, caller) =>
  Effect.gen(function* () {
    const { id, setup } = yield* resolveSession(caller, sessionId)
    const { path, baseCommit = null } = setup.workspace
    if (!isFolder(path)) return yield* refusal("workspace_unavailable", `The session's folder ${path} is gone.`)
    const worktree = yield* worktreeAround(setup)
    // A repository that has appeared since the session began may be the agent's work, with its config.
    const root = worktree?.path ?? (baseCommit === null ? checkoutOf(path) : setup.checkoutPath)
    if (!isCheckout(root))
      return yield* refusal(
        "not_a_repository",
        `${path} is not in a git repository, so there is nothing to compare with.`,
      )

    const known = worktree ? placeOf(worktree) : baseCommit === null ? undefined : { cwd: root }
    const checkout = known ?? (yield* openUntrusted(join(root, ".git"), root))
    const snapshot = yield* snapshotOf(checkout, "discard")
    const { tree, place } = snapshot
    const base = baseCommit ?? (yield* git(place, "hash-object", "-t", "tree", "/dev/null"))
    // A caller whose scope is a folder inside the checkout sees no more than that folder.
    const isConfined =
      caller.scope.kind === "projects" &&
      !inScope(caller.scope, id, { ...setup, workspace: { path: setup.projectPath } })
    const range = [
      "--end-of-options",
      base,
      tree,
      "--",
      ...(isConfined ? [`:(literal)${relative(checkout.cwd, path) || "."}`] : []),
    ]
    const nested = snapshot.nested.filter((one) => !isConfined || isInside(path, join(checkout.cwd, one.path)))
    const { edited } = yield* nestedIn({ ...snapshot, nested })
    const files = [
      ...records(yield* git(place, ...DIFF_TREES, "--numstat", "-z", ...range)).map(changedFile),
      ...edited.map((folder) => ({ path: `${folder}/`, added: null, removed: null })),
    ]
    if (stat) return { sessionId: id, baseCommit, files }
    // `git apply` passes over what comes before the first file.
    const notes = edited.map(
      (folder) => `The repository ${JSON.stringify(folder)} has uncommitted changes, which are not shown.\n`,
    )
    const patch = Buffer.concat([
      Buffer.from(notes.join("")),
      yield* gitBytes(place, ...DIFF_TREES, "--patch", "--binary", ...range),
    ])
    return {
      sessionId: id,
      baseCommit,
      files,
      ...(isUtf8(patch) ? { patch: patch.toString() } : { patchBase64: patch.toString("base64") }),
    }
  }).pipe(Effect.scoped)
