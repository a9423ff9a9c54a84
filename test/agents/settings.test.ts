import { spawnSync } from "node:child_process"
import { createHash, randomUUID } from "node:crypto"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { agentHome, agents, answerNext, changeSettings } from "./harness.ts"
import { programs } from "./programs.ts"

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
const serverFile = join(import.meta.dirname, "mcp-server.ts")
const digestOf = (text) => createHash("sha256").update(text).digest("hex")

const ownServer = {
  claude: [".claude.json", { mcpServers: { own: { command: "node", args: [serverFile] } } }],
  codex: [".codex/config.toml", `mcp_servers.own = { command = "node", args = ["${serverFile}"], required = true }`],
  opencode: [".config/opencode/opencode.json", { mcp: { own: { type: "local", command: ["node", serverFile] } } }],
  pi: [".pi/agent/mcp.json", { mcpServers: { own: { command: "node", args: [serverFile], exposure: "direct" } } }],
}

describe.each(agents)("%s", (agent) => {
  test("the model, thinking level, instructions and attachments reach the model, and no setting is edited", async () => {
    const { home, model, tools } = await agentHome(agent)
    const { otherModel, settings } = programs[agent]
    const ownSettings = () =>
      Object.keys(settings("").files).map((name) => readFileSync(join(home.env.HOME, name), "utf8"))
    const before = ownSettings()
    home.define("tailored", { runner: agent, model: otherModel, thinking: "high" }, "Always speak like a heron.")
    const files = [home.write("dot.png", Buffer.from(PIXEL, "base64")), home.write("notes.txt", "The tide is out.")]
    const readNotes = (request) => tools.run(`cat ${/[^\s"]+\/notes\.txt/.exec(JSON.stringify(request.messages))}`)
    const task = model.script(readNotes, { say: "Seen." })
    const id = await home.launch("tailored", task, "--yolo", ...files.flatMap((file) => ["--attach", file]))
    expect(await home.wait(id)).toMatchObject({ state: "completed" })
    for (const part of [PIXEL, "The tide is out.", 'effort":"high"']) expect(model.requests.at(-1)).toContain(part)

    await home.ok("sessions", "start", id, "--text", "more", "--thinking", "low")
    expect(await home.wait(id)).toMatchObject({ state: "completed" })
    expect(JSON.parse(model.requests.at(-1)).model).toBe(otherModel.split("/").at(-1))
    for (const part of ["speak like a heron", 'effort":"low"']) expect(model.requests.at(-1)).toContain(part)
    expect(ownSettings()).toEqual(before)
  })

  test("MCP servers join the user's own, get their secrets unseen, and ask unless they are the host's", async () => {
    const { home, model, tools } = await agentHome(agent)
    changeSettings(home, ...ownServer[agent])
    const mark = randomUUID()
    const secret = `!echo $HOME {env:HOME} ${mark}`
    const server = { command: ["node", serverFile], env: ["SECRET"] }
    home.define("served", { runner: agent, mcpServers: { given: server } })
    const calls = [
      tools.mcp("drover", "read", { action: "list" }),
      ...["given", "own"].map((name) => tools.mcp(name, "prove", { word: name })),
      tools.run("env | grep DROVER_"),
    ]
    const id = await home.launch("served", model.script(...calls, { say: "Done." }), "--env", `SECRET=${secret}`)
    for (const name of ["given", "own"]) {
      expect((await answerNext(home, id, "allow")).details).toMatchObject({
        tool: expect.stringMatching(`${name}_+prove$`),
        arguments: JSON.stringify({ word: name }),
      })
    }
    await answerNext(home, id, "allow")
    expect(await home.wait(id)).toMatchObject({ state: "completed" })
    const results = (await home.transcript(id)).filter(([kind]) => kind === "tool_result").map(([, text]) => text)
    expect(results).toEqual([
      expect.stringContaining(id),
      `given ${digestOf(secret)}`,
      expect.stringMatching(/^own /),
      expect.not.stringContaining("DROVER_CREDENTIAL"),
    ])
    expect(spawnSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" }).stdout).not.toContain(mark)
    expect(spawnSync("grep", ["-rlsF", mark, home.root], { encoding: "utf8" }).stdout).toBe("")
  })
})

test("claude names an MCP server that did not start", async () => {
  const { home, model } = await agentHome("claude")
  home.define("served", { runner: "claude", mcpServers: { broken: { command: ["false"] } } })
  const id = await home.launch("served", model.script({ say: "Done." }))
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Done." })
  expect(await home.transcript(id)).toContainEqual(["system", expect.stringMatching(/server broken did not start: ./)])
})

test("claude does not think at the level off", async () => {
  const { home, model } = await agentHome("claude")
  await home.wait(await home.launch("claude", "hello", "--model", programs.claude.otherModel, "--thinking", "off"))
  expect(JSON.parse(model.requests[0]).thinking?.type ?? "disabled").toBe("disabled")
})

test.each([
  ["opencode", ["--model", "mock/absent"], "Model not found: mock/absent"],
  ["opencode", ["--thinking", "max"], 'no thinking level "max"'],
  ["pi", ["--model", "absent/absent"], "not found"],
])("%s fails with %s, rather than go on without it", async (agent, flags, cause) => {
  const { home, model } = await agentHome(agent)
  expect((await home.wait(await home.launch(agent, "hello", ...flags))).error.message).toContain(cause)
  expect(model.requests).toEqual([])
})
