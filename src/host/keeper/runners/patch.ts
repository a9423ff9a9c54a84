import { createPatch } from "diff"

const DIFF_TIMEOUT_MS = 50

/** A unified diff, for whoever decides on an edit. */
export const patchOf = (path: string, before: string, after: string): string => {
  const patch = createPatch(path, before, after, undefined, undefined, { timeout: DIFF_TIMEOUT_MS })
  return patch?.slice(patch.indexOf("--- ")) ?? `${path} is rewritten as:\n${after}`
}
