import { chmodSync, readFileSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { programs as required } from "../../src/host/keeper/runners/native/programs.ts"
import { agentHome, agents } from "./harness.ts"
import manifest from "./package.json" with { type: "json" }
import { programsFolder } from "./programs.ts"

test.each(agents)("a missing or old %s fails with what to install", async (agent) => {
  const { home } = await agentHome(agent)
  const { install, oldestVersion } = required[agent]
  const errorOf = async (program) => {
    home.define("other", { runner: agent, command: [program] })
    return (await home.wait(await home.launch("other", "hello"))).error
  }
  expect(await errorOf("no-such-agent")).toEqual({
    code: "agent_not_installed",
    message: expect.stringContaining(install),
  })

  const old = home.write("old", '#!/bin/sh\n[ "$1" = --version ] && echo "agent 0.9.3" || exit 2\n')
  chmodSync(old, 0o755)
  const { message } = await errorOf(old)
  for (const part of ["0.9.3 is too old", oldestVersion, install]) expect(message).toContain(part)
  expect(manifest.dependencies[install.split(" ")[3]]).toBe(oldestVersion)
})

const signOut = {
  claude: (home) => delete home.env.ANTHROPIC_API_KEY,
  codex: (home) => {
    const file = join(home.env.HOME, ".codex/config.toml")
    home.write(file, readFileSync(file, "utf8").replace(/env_key.*/, "requires_openai_auth = true"))
  },
  pi: (home) => rmSync(join(home.env.HOME, ".pi/agent/models.json")),
}

test.each(Object.keys(signOut))("%s with no login says how to sign in", async (agent) => {
  const { home } = await agentHome(agent)
  signOut[agent](home)
  expect((await home.wait(await home.launch(agent, "hello"))).error).toMatchObject({
    code: "authentication_required",
    message: expect.stringContaining(required[agent].signIn),
  })
})

test("the default agent is the first on the PATH, and agents list says what is installed", async () => {
  const { home, model } = await agentHome("pi")
  home.env.PATH = home.folder("bin")
  expect(await home.cli("run", "hello")).toMatchObject({ stderr: expect.stringContaining(required.codex.install) })

  for (const name of ["pi", "node"]) symlinkSync(join(programsFolder, name), join(home.env.PATH, name))
  expect((await home.cli("run", model.script({ say: "Hello." }))).stdout).toBe("Hello.\n")
  symlinkSync(join(programsFolder, "codex"), join(home.env.PATH, "codex"))
  expect((await home.ok("agents", "list")).agents.slice(0, 4)).toMatchObject([
    { name: "claude", installed: false, default: false },
    { name: "codex", installed: true, default: true, capabilities: { steering: true, cost: false } },
    { name: "opencode", installed: false },
    { name: "pi", installed: true, default: false },
  ])
})
