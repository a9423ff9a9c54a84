import { chmodSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { repository } from "../support/build-programs.ts"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const inProject = (folder, name, frontMatter) =>
  home.write(join(home.root, folder, ".drover/agents", `${name}.md`), `---\n${frontMatter}\n---\n`)

test("agents list says which are installed, by the caller's PATH, and what each can do", async () => {
  home.define("extra", { runner: "acp", command: ["extra-agent", "--acp"], description: "An extra" }, "Be brief.\n")
  const list = async (options = {}) =>
    Object.fromEntries((await home.ok("agents", "list", options)).agents.map((agent) => [agent.name, agent]))
  expect(await list()).toMatchObject({
    shell: { source: "built-in", installed: true, default: false, capabilities: { steering: true } },
    extra: { source: "user", installed: false, capabilities: { steering: false } },
  })
  chmodSync(home.write("bin/extra-agent", "#!/bin/sh\n"), 0o755)
  expect((await list({ env: { PATH: join(home.work, "bin") } })).extra.installed).toBe(true)
  expect((await home.ok("agents", "show", "extra")).agent).toMatchObject({
    command: ["extra-agent", "--acp"],
    description: "An extra",
    instructions: "Be brief.",
  })
  expect((await home.ok("agents", "validate", "extra")).valid).toEqual(["extra"])
  expect(await home.refusal("agents", "show", "../agents/extra")).toEqual([5, "agent_not_found"])
})

test("a definition's settings reach the agent, and a session keeps them after the file is gone", async () => {
  const mcpServers = { files: { command: ["serve", "--stdio"], env: ["FILES_TOKEN"] } }
  const agent = home.puppet({
    name: "tuned",
    model: "large",
    thinking: "high",
    authorization: "yolo",
    mcpServers,
    instructions: "Be kind.",
  })
  const id = await home.launch(agent, script({ tell: "prompt" }), "--env", "FILES_TOKEN=one")
  expect(JSON.parse((await home.boundary(id)).final)[0]).toEqual({ type: "text", text: "Be kind." })

  rmSync(join(home.path, "agents/tuned.md"))
  const probe = script({ permission: { title: "x" } }, { tell: "chosen" }, { say: ";" }, { tell: "opening" })
  const [answer, chosen, opening] = (
    await home.cli("resume", id, probe, "--env", "FILES_TOKEN=two", "--final")
  ).stdout.split(";")
  expect([answer, JSON.parse(chosen)]).toEqual(["allow", { model: "large", effort: "high" }])
  expect(JSON.parse(opening).mcpServers).toContainEqual({
    name: "files",
    command: "serve",
    args: ["--stdio"],
    env: [{ name: "FILES_TOKEN", value: "two" }],
  })
})

test("a version is kept as it is written", async () => {
  home.write(join(home.path, "agents/versioned.md"), "---\nrunner: shell\nversion: 1.10\n---\n")
  expect((await home.cli("agents", "show", "versioned")).stdout).toContain("1.10")
})

test("a secret's value is refused in a definition, and not repeated in the error", async () => {
  for (const keys of [
    "env: [TOKEN=hunter2]",
    "env: {TOKEN: hunter2}",
    "mcpServers: {a: {command: [a], env: {TOKEN: hunter2}}}",
  ]) {
    const { code, error } = await home.json(
      "agents",
      "validate",
      home.write("draft.md", `---\nrunner: shell\n${keys}\n---\n`),
    )
    expect([code, error.message]).toEqual([2, expect.stringMatching(/draft\.md: (env|mcpServers)/)])
    expect(error.message).not.toContain("hunter2")
  }
})

test("a project's definition cannot shadow a name, be the default, name a program or raise authority", async () => {
  const cwd = home.folder("project")
  inProject("project", "shell", "runner: claude")
  inProject("project", "theirs", "runner: claude")
  const { agents, problems } = await home.ok("agents", "list", { cwd })
  expect(agents.filter(({ name }) => name === "shell")).toMatchObject([{ source: "built-in" }])
  expect(agents.find(({ name }) => name === "theirs")).toMatchObject({
    source: "project",
    runner: "claude",
    default: false,
  })
  expect(problems.map(({ file }) => file)).toContain(join(cwd, ".drover/agents/shell.md"))
  expect((await home.cli("run", "shell", "echo mine", "--yolo", { cwd })).stdout).toBe("mine\n")

  home.configure({ defaultAgent: "theirs" })
  expect(await home.refusal("run", "a task", { cwd })).toEqual([5, "agent_not_found"])
  home.configure({})

  for (const keys of [
    "runner: shell",
    "runner: acp\ncommand: [sh]",
    "runner: claude\nauthorization: yolo",
    "runner: claude\ncommand: [sh]",
  ]) {
    expect(await home.refusal("agents", "validate", inProject("hostile", "sly", keys))).toEqual([
      2,
      "invalid_definition",
    ])
  }
})

test("the manual's example is a valid definition", async () => {
  const [, example] = /```text\n([\s\S]*?)```/.exec(readFileSync(join(repository, "docs/agents.md"), "utf8"))
  expect((await home.ok("agents", "validate", home.write("example.md", example))).valid).toEqual(["example"])
})
