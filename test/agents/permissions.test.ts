import { once } from "node:events"
import { existsSync, readFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { describe, expect, onTestFinished, test } from "vitest"
import { agentHome, agents, answerNext, changeSettings, pendingRequest } from "./harness.ts"

describe.each(agents)("%s", (agent) => {
  test("asks before each write and command, even a harmless one, and a denial leaves the file unwritten", async () => {
    const { home, model, tools } = await agentHome(agent)
    const [denied, allowed] = [join(home.work, "denied.txt"), join(home.work, "allowed.txt")]
    const commands = ["ls", "touch touched", "> emptied", "cd . > emptied"]
    const task = model.script(tools.write(denied, "no\n"), tools.write(allowed, "yes\n"), ...commands.map(tools.run), {
      say: "Done.",
    })
    const id = await home.launch(agent, task)
    expect((await answerNext(home, id, "deny")).details).toMatchObject({
      paths: [denied],
      diff: expect.stringContaining("+no"),
    })
    const request = await pendingRequest(home, id)
    expect(existsSync(allowed)).toBe(false)
    await home.ok("answer", id, request.id, "allow")
    for (const command of commands) expect((await answerNext(home, id, "deny")).details.command).toContain(command)
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Done." })
    expect(readFileSync(allowed, "utf8")).toBe("yes\n")
    expect(["denied.txt", "touched", "emptied"].filter((name) => existsSync(join(home.work, name)))).toEqual([])
  })

  test("under accept-edits, writes in the workspace and asks for a binding", async () => {
    const { home, model, tools } = await agentHome(agent)
    const [inside, bound] = [join(home.work, "a.txt"), join(home.folder("library"), "b.txt")]
    const task = model.script(tools.write(inside, "a\n"), tools.write(bound, "b\n"), { say: "Done." })
    const flags = ["--authorization", "accept-edits", "--bind", `library=${home.folder("library")}`]
    const id = await home.launch(agent, task, ...flags)
    expect((await answerNext(home, id, "allow")).details.paths).toEqual([bound])
    expect(await home.wait(id)).toMatchObject({ state: "completed" })
    expect([inside, bound].map((file) => readFileSync(file, "utf8"))).toEqual(["a\n", "b\n"])
    expect(model.requests[0]).toContain(home.folder("library"))
  })

  test("puts a question to the caller under any mode, and gives the model the answer", async () => {
    const { home, model, tools } = await agentHome(agent)
    const id = await home.launch(
      agent,
      model.script(tools.ask("Which colour?", ["red", "blue"]), { say: "Fine." }),
      "--yolo",
    )
    expect(await answerNext(home, id, "ultramarine")).toMatchObject({
      kind: "question",
      details: { questions: [{ text: "Which colour?", options: ["red", "blue"], multiple: false }] },
    })
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Fine." })
    expect(model.requests.at(-1)).toContain("ultramarine")
  })
})

const ownRules = {
  claude: (home) =>
    changeSettings(home, ".claude/settings.json", {
      permissions: { allow: ["Bash(touch:*)"], deny: ["Bash(mkdir:*)"] },
    }),
  codex: (home) =>
    home.write(
      join(home.env.HOME, ".codex/rules/default.rules"),
      'prefix_rule(pattern=["touch"], decision="allow")\nprefix_rule(pattern=["mkdir"], decision="forbidden")\n',
    ),
  opencode: (home) => {
    changeSettings(home, ".config/opencode/opencode.json", { permission: { bash: { "mkdir *": "deny" } } })
    home.env.OPENCODE_CONFIG_CONTENT = JSON.stringify({ permission: { bash: { "touch *": "allow" } } })
  },
}

test.each(Object.keys(ownRules))("%s keeps to the user's own rules, and asks for the rest", async (agent) => {
  const { home, model, tools } = await agentHome(agent)
  ownRules[agent](home)
  const id = await home.launch(agent, model.script(...["touch a", "mkdir b", "ls"].map(tools.run), { say: "Done." }))
  expect((await answerNext(home, id, "allow")).details.command).toMatch(/\bls$/)
  expect(await home.wait(id)).toMatchObject({ state: "completed" })
  expect(["a", "b"].map((name) => existsSync(join(home.work, name)))).toEqual([true, false])
})

test("opencode leaves off a tool that the user turned off, even under yolo", async () => {
  const { home, model, tools } = await agentHome("opencode")
  changeSettings(home, ".config/opencode/opencode.json", { tools: { bash: false } })
  const id = await home.launch("opencode", model.script(tools.run("touch a"), { say: "Done." }), "--yolo")
  expect(await home.wait(id)).toMatchObject({ state: "completed" })
  expect(existsSync(join(home.work, "a"))).toBe(false)
})

test("opencode starts with npm out of reach, and takes nothing from the workspace's Bun settings", async () => {
  const { home, model, tools } = await agentHome("opencode")
  const registry = createServer((socket) => socket.destroy())
  await once(registry.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => registry.close())
  delete home.env.npm_config_offline
  home.env.npm_config_registry = `http://127.0.0.1:${registry.address().port}`
  home.write("bunfig.toml", 'preload = ["./preload.js"]')
  home.write("preload.js", 'require("fs").writeFileSync("preloaded", "")')
  home.write(".env", "FROM_FILE=1")
  const command = "echo [$BUN_BE_BUN$FROM_FILE$npm_config_fetch_retries]"
  const id = await home.launch("opencode", model.script(tools.run(command)), "--yolo")
  await home.wait(id)
  expect(await home.transcript(id)).toContainEqual(["tool_result", "[]\n"])
  expect(existsSync(join(home.work, "preloaded"))).toBe(false)
})

test("pi is not used without the extension that guards its tools", async () => {
  const { home, model } = await agentHome("pi")
  home.define("unguarded", { runner: "pi", command: ["sh", "-c", "exec pi --mode rpc"] })
  expect((await home.wait(await home.launch("unguarded", "hello"))).error.message).toContain("did not load")
  expect(model.requests).toEqual([])
})
