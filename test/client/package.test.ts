import { cpSync } from "node:fs"
import { join } from "node:path"
import { build } from "esbuild"
import { expect, test } from "vitest"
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

test.each(["src/cli/main.ts", "src/cli/client/main.ts"])("%s starts without the domain's schemas", async (entry) => {
  const options = {
    absWorkingDir: repository,
    bundle: true,
    platform: "node",
    format: "esm",
    write: false,
    metafile: true,
  }
  const { metafile } = await build({ ...options, entryPoints: [entry] })
  expect(Object.keys(metafile.inputs)).not.toContain("src/domain/values.ts")
})
