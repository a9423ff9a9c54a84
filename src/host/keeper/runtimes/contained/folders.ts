import { join, relative, sep } from "node:path"
import * as Effect from "effect/Effect"
import { isInside } from "../../../../domain/authority.ts"
import { resolveLinks } from "../../../os/folders.ts"
import type { HomeService } from "../../../os/home.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import type { SessionAtWork } from "../runtime.ts"

/** The workspace and the bindings, which a contained agent finds under the same paths. */
export const sharedFolders = (
  home: HomeService,
  { setup }: SessionAtWork,
): Effect.Effect<ReadonlyArray<string>, RunFailure> => {
  const worktrees = resolveLinks(home.file("worktrees"))
  const worktreeOf = (folder: string): string | undefined => {
    const [name] = relative(worktrees, folder).split(sep)
    return name && name !== ".." ? join(worktrees, name) : undefined
  }
  // Git needs the whole of a session's worktree, even if the session works in one of its folders.
  const workspace = worktreeOf(setup.workspace.path) ?? setup.workspace.path
  return Effect.forEach(new Set([workspace, ...setup.bindings.map(({ path }) => path)]), (folder) => {
    const refuse = (why: string): RunFailure =>
      runFailure("workspace_unavailable", `${folder} cannot be given to a contained agent: ${why}.`)
    if (isInside(resolveLinks(home.path), folder) && worktreeOf(folder) === undefined)
      return refuse("it is part of Drover's home. Use another folder")
    // An agent can put a link in the place of a binding that lies inside its workspace.
    return resolveLinks(folder) === folder
      ? Effect.succeed(folder)
      : refuse("it has become a link. Put the folder back")
  })
}
