import { cpSync } from "node:fs"
import { join } from "node:path"
import { test } from "vitest"
import { repository } from "../support/build-programs.ts"
import { TestHome } from "../support/home.ts"
import { useAsNewcomer } from "./newcomer.ts"

test("the package's types stand alone, and the manual's first program runs", async () => {
  const home = new TestHome()
  const project = home.folder("project")
  for (const name of ["package.json", "dist/types", "dist/client.mjs", "dist/view.mjs"])
    cpSync(join(repository, name), join(project, "node_modules/drover", name), { recursive: true })
  await home.ok("host", "start")
  await useAsNewcomer(project, home)
})
