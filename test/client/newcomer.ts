import { execFile } from "node:child_process"
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect } from "vitest"
import { repository } from "../support/build-programs.ts"

const run = promisify(execFile)

const tsc = (folder, ...args) =>
  run(
    process.execPath,
    [
      join(repository, "node_modules/typescript/bin/tsc"),
      "--strict",
      "--skipLibCheck",
      "false",
      "--module",
      "nodenext",
      ...args,
    ],
    { cwd: folder },
  ).then(
    () => "",
    ({ stdout }) => stdout,
  )

const nodeTypes = ["--typeRoots", join(repository, "node_modules/@types"), "--types", "node"]

/** In a project that has the package and no Effect: type-checks programs against it, and runs the manual's first. */
export const useAsNewcomer = async (project, home, node = process.execPath) => {
  expect(readdirSync(join(project, "node_modules")).filter((name) => name.includes("effect"))).toEqual([])
  copyFileSync(join(import.meta.dirname, "fixtures/types.mts"), join(project, "types.mts"))
  expect(await tsc(project, "--noEmit", "--exactOptionalPropertyTypes", "types.mts")).toBe("")

  const examples = readdirSync(join(repository, "docs/examples"))
  for (const name of examples)
    copyFileSync(join(repository, "docs/examples", name), join(project, name.replace(".ts", ".mts")))
  const blocks = [...readFileSync(join(repository, "docs/client.md"), "utf8").matchAll(/^```ts\n([\s\S]*?)^```/gm)]
  const [first, ...others] = blocks.map(([, block]) => block)
  const given = `import { connect as open } from "drover"\nconst drover = await open()\ndeclare const sessionId: string\n`
  writeFileSync(join(project, "first.mts"), first)
  for (const [index, block] of others.entries()) writeFileSync(join(project, `block-${index}.mts`), given + block)
  const programs = readdirSync(project).filter((name) => name.endsWith(".mts"))
  expect(await tsc(project, ...nodeTypes, "--lib", "es2023", "--target", "es2022", ...programs)).toBe("")

  home.write("Makefile", "test:\n\t@echo 12 passed\n")
  const options = { cwd: home.work, env: home.env }
  const { stdout } = await run(node, [join(project, "first.mjs")], options)
  expect(stdout).toMatch(/^completed 12 passed\n[\s\S]*run\.started\n[\s\S]*run\.completed\n$/)
  expect((await run(node, [join(project, "first.mjs")], options)).stdout).toBe(stdout)
  const required = `console.log(typeof require("drover").connect, typeof require("drover/view").foldBoard)`
  expect((await run(node, ["-e", required], { ...options, cwd: project })).stdout).toBe("function function\n")
}
