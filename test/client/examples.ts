import { cpSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { repository } from "../support/build-programs.ts"

/** Users copied the examples of 0.1.0, so those must keep running beside today's. */
export const editions = ["current", "0.1.0"]

export const withExamples = (home, edition) => {
  if (edition === "current") return Object.assign(home, { examples: join(repository, "docs/examples") })
  // They are modules, which find the package by their own place in a clone.
  const examples = home.folder("clone/docs/examples")
  cpSync(join(import.meta.dirname, `fixtures/examples-${edition}`), examples, { recursive: true })
  for (const name of ["dist", "package.json"]) symlinkSync(join(repository, name), join(home.root, "clone", name))
  return Object.assign(home, { examples })
}
