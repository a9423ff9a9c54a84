import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { agentHome, answerNext, changeSettings, pendingRequest } from "./harness.ts"
import { opencodeConfig } from "./opencode-settings.ts"

const call = (name, input) => ({ call: { name, input } })
const done = { say: "Done." }

const grantNext = async (home, id) => {
  const request = await pendingRequest(home, id)
  await home.ok("answer", id, request.id, "allow", "--always")
  return request.details
}

const denyNext = async (home, id) => (await answerNext(home, id, "deny")).details

const overAcp = (home) => {
  Object.assign(home.env, { OPENCODE_SERVER_PASSWORD: "dummy", OPENCODE_PERMISSION: '{"edit":"ask","bash":"ask"}' })
  home.define("over-acp", { runner: "acp", command: ["opencode", "acp"] })
}

const bashIn = (workdir) => call("bash", { command: "rm -r ./*", workdir })

test.each([
  ["codex", "codex", (workdir) => call("exec_command", { cmd: "rm -r ./*", workdir })],
  ["opencode", "opencode", bashIn],
  ["over-acp", "opencode", bashIn],
])("%s: a grant to empty one folder does not empty another", async (agent, program, emptying) => {
  const { home, model } = await agentHome(program)
  if (agent === "over-acp") overAcp(home)
  const files = [home.write("build/a", "a"), home.write("src/a", "a")]
  const id = await home.launch(agent, model.script(...["build", "build", "src", undefined].map(emptying), done))
  await home.wait(id)
  expect((await home.cli("wait", id)).stdout).toContain(`\nIn: ${join(home.work, "build")}\n`)
  await grantNext(home, id)
  expect((await denyNext(home, id)).directory).toBe(join(home.work, "src"))
  // Over ACP a denial ends the turn.
  if (agent !== "over-acp") expect((await denyNext(home, id)).directory).toBe(home.work)
  await home.wait(id)
  expect(files.map(existsSync)).toEqual([false, true])
})

test("codex: a grant inside the sandbox does not cover a request to leave it, with or without a reason", async () => {
  const { home, model } = await agentHome("codex")
  const outside = home.folder("outside")
  const touch = (more) => call("exec_command", { cmd: `touch ${outside}/a; true`, ...more })
  const escalated = (justification) => touch({ sandbox_permissions: "require_escalated", justification })
  const steps = [touch(), touch(), escalated("It is outside."), escalated(undefined), touch({ tty: true })]
  const id = await home.launch("codex", model.script(...steps, done))
  expect(await grantNext(home, id)).not.toHaveProperty("leavesSandbox")
  await home.wait(id)
  expect((await home.cli("wait", id)).stdout).toContain("Sandbox: it asks to leave it\nIts reason: It is outside.")
  for (const _ of ["reasoned", "bare"]) expect(await denyNext(home, id)).toMatchObject({ leavesSandbox: true })
  expect(await denyNext(home, id)).toMatchObject({ arguments: '{"tty":true}' })
  expect(await home.wait(id)).toMatchObject({ state: "completed" })

  await home.ok("host", "stop")
  await home.ok("send", id, model.script(touch(), escalated("After a resume."), done))
  expect(await denyNext(home, id)).toMatchObject({ leavesSandbox: true, reason: "After a resume." })
  expect(await home.wait(id)).toMatchObject({ state: "completed" })
  expect(readdirSync(outside)).toEqual([])
})

test("codex: the request warns that a command which fails in the sandbox is run again outside it", async () => {
  const { home, model, tools } = await agentHome("codex")
  const file = join(home.folder("outside"), "a")
  const id = await home.launch("codex", model.script(tools.run(`touch ${file}`), done))
  await home.wait(id)
  expect((await home.cli("wait", id)).stdout).toContain("Sandbox: it may leave it without asking again")
  await answerNext(home, id, "allow")
  expect(await home.wait(id)).toMatchObject({ state: "completed" })
  expect(existsSync(file), "If Codex no longer does this, drop mayLeaveSandbox").toBe(true)
})

test("codex: a rule that prompts is not taken for a request to leave the sandbox", async () => {
  const { home, model, tools } = await agentHome("codex")
  const rule = 'prefix_rule(pattern=["ls"], decision="prompt", justification="careful")\n'
  home.write(join(home.env.HOME, ".codex/rules/default.rules"), rule)
  const details = await denyNext(home, await home.launch("codex", model.script(tools.run("ls"), done)))
  expect(details.reason).toContain("careful")
  expect(details).not.toHaveProperty("leavesSandbox")
})

const patch = (body) => `*** Begin Patch\n${body}\n*** End Patch`
const opencodePatch = (body) => call("apply_patch", { patchText: patch(body) })

test.each([
  ["codex", "codex", (body) => call("exec_command", { cmd: `apply_patch <<'EOF'\n${patch(body)}\nEOF` })],
  ["opencode", "opencode", opencodePatch],
  ["over-acp", "opencode", opencodePatch],
])("%s: a grant to move a file does not move it back", async (agent, program, patching) => {
  const { home, model } = await agentHome(program)
  if (agent === "over-acp") overAcp(home)
  // OpenCode offers patches only to models of this family.
  const models = { "gpt-5-mock": { tool_call: true } }
  if (program === "opencode") changeSettings(home, ".config/opencode/opencode.json", opencodeConfig(model.url, models))
  const [a, b] = [home.write("a", "1\n"), join(home.work, "b")]
  const move = (from, to, line) => patching(`*** Update File: ${from}\n*** Move to: ${to}\n@@\n-${line}\n+${line + 1}`)
  const id = await home.launch(agent, model.script(move("a", "b", 1), move("b", "a", 2), done))
  expect((await grantNext(home, id)).moves).toEqual([{ from: a, to: b }])
  expect((await denyNext(home, id)).moves).toEqual([{ from: b, to: a }])
  await home.wait(id)
  expect([a, b].map(existsSync)).toEqual([false, true])
})

test("claude: a grant follows neither a cd, nor into the background, nor out of the sandbox", async () => {
  const { home, model, tools } = await agentHome("claude")
  const file = home.write("src/a", "a")
  const remove = (more) => call("Bash", { command: "rm -f a", ...more })
  const variants = [remove({ run_in_background: true }), remove({ dangerouslyDisableSandbox: true })]
  const steps = [remove(), remove({ description: "Again" }), ...variants, tools.run("cd src"), remove()]
  const id = await home.launch("claude", model.script(...steps, done))
  expect((await grantNext(home, id)).directory).toBe(home.work)
  expect(await denyNext(home, id)).toMatchObject({ background: true })
  expect(await denyNext(home, id)).toMatchObject({ leavesSandbox: true })
  await answerNext(home, id, "allow")
  expect((await denyNext(home, id)).directory).toBe(join(home.work, "src"))
  expect(await home.wait(id)).toMatchObject({ state: "completed" })
  expect(existsSync(file)).toBe(true)
})

test("pi: each command starts in the workspace, as its request says", async () => {
  const { home, model, tools } = await agentHome("pi")
  home.write("src/a", "a")
  const id = await home.launch("pi", model.script(tools.run("cd src"), tools.run("pwd"), done))
  for (const _ of ["cd", "pwd"]) expect((await answerNext(home, id, "allow")).details.directory).toBe(home.work)
  await home.wait(id)
  expect(await home.transcript(id)).toContainEqual(["tool_result", `${home.work}\n`])
})
