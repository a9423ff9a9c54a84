import { execFile } from "node:child_process"
import { existsSync, readdirSync, realpathSync } from "node:fs"
import { dirname, join } from "node:path"
import { promisify } from "node:util"
import { expect, test } from "vitest"
import { programsFolder } from "../agents/programs.ts"
import { useAsNewcomer } from "../client/newcomer.ts"
import { repository } from "../support/build-programs.ts"
import { script, TestHome } from "../support/home.ts"

const run = promisify(execFile)

/** Node 24 comes with the pinned agents. */
const nodes = { [process.versions.node]: process.execPath, 24: realpathSync(join(programsFolder, "node")) }

const sources = {
  "npm pack": async (home) => {
    const folder = home.folder("packed")
    await run("npm", ["pack", "--ignore-scripts", "--pack-destination", folder], { cwd: repository })
    return join(folder, readdirSync(folder)[0])
  },
  "a git URL": async () => `git+file://${repository}`,
}

const cases = Object.keys(sources).flatMap((source) => Object.keys(nodes).map((version) => [source, version]))

test.each(cases)("installed from %s, it runs its main job on Node %s", async (source, version) => {
  const home = new TestHome()
  const [prefix, bin] = [home.folder("prefix"), dirname(nodes[version])]
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name),
  )
  const headers = existsSync(join(bin, "../include/node")) ? { npm_config_nodedir: dirname(bin) } : {}
  const env = { ...Object.fromEntries(inherited), ...headers, PATH: `${bin}:${process.env.PATH}`, JOBS: "max" }
  await run("npm", ["install", "--prefix", prefix, await sources[source](home)], { cwd: home.root, env })

  const installed = join(prefix, "node_modules/drover")
  expect(readdirSync(installed).filter((name) => name !== "node_modules")).toEqual([
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
    "dist",
    "docs",
    "package.json",
  ])
  const drover = (...args) =>
    run(join(prefix, "node_modules/.bin/drover"), args, {
      cwd: home.work,
      env: { ...home.env, PATH: `${bin}:${home.env.PATH}` },
    })
  expect((await drover("run", "shell", "node --version", "--yolo")).stdout).toContain(`v${version}`)
  expect((await drover("run", home.puppet(), script({ say: "one\u2028reply" }))).stdout).toBe("one\u2028reply\n")
  expect((await drover("search", "reply", "--mode", "lexical")).stdout).toContain("dr_")
  await drover("clean", "--older-than", "0s", "--include-sessions", "--apply")
  await drover("host", "stop")
  // The client has to start the host from the installed files.
  await useAsNewcomer(prefix, home, nodes[version])
})
