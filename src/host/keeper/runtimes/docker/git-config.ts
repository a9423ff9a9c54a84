import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, resolve } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { resolveLinks } from "../../../os/folders.ts"
import { git } from "../../../os/git.ts"

/** A folder of hooks, or a file with more config. */
export interface NamedPath {
  readonly path: string
  readonly isHooks: boolean
}

const QUERY = ["--no-includes", "--show-origin", "--path", "-z", "--get-regexp"]
const KEYS = String.raw`^(core\.hookspath|include(if\..*)?\.path)$`
const ENTRY = /(?:^|\0)file:([^\0]*)\0([^\n\0]*)\n([^\0]*)/g

/** What a checkout's config names, the user's too. Every include counts, since an agent can make a condition come true. */
export const namedByConfig = Effect.fnUntraced(function* (cwd: string): Effect.fn.Return<ReadonlyArray<NamedPath>> {
  const named: Array<NamedPath> = []
  // The set grows as it is walked. With no file named, git reads the usual ones.
  const files = new Set<string | undefined>([undefined])
  for (const file of files) {
    const asking = git({ cwd }, "config", ...(file ? [`--file=${file}`] : []), ...QUERY, KEYS)
    for (const [, origin = "", key, value = ""] of (yield* Effect.orElseSucceed(asking, () => "")).matchAll(ENTRY)) {
      const isHooks = key === "core.hookspath"
      const path = resolve(cwd, isHooks ? "" : dirname(origin), value)
      named.push({ path, isHooks })
      if (!isHooks) files.add(path)
    }
  }
  return named
})

/** Only what exists can be mounted, so a missing path is created empty. Where that fails, an agent's attempt does too. */
export const reserve = ({ path, isHooks }: NamedPath): void =>
  void Either.try(() => {
    const target = resolveLinks(path)
    mkdirSync(isHooks ? target : dirname(target), { recursive: true })
    if (!isHooks) writeFileSync(target, "", { flag: "wx" })
  })
