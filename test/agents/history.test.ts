import { renameSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { recordFixture } from "../histories/recording.ts"
import { TestHome } from "../support/home.ts"
import { Running } from "../support/processes.ts"
import { agentHome, agents, slowCommand } from "./harness.ts"
import { setUpProgram } from "./programs.ts"
import { tokensPerCall } from "./scripted-model.ts"

/** How a user takes one turn with each program, in a new conversation or in the folder's latest. */
const commandLines = {
  claude: { begin: ["-p"], goOn: ["-p", "--continue"] },
  codex: { begin: ["exec", "--skip-git-repo-check"], goOn: ["exec", "--skip-git-repo-check", "resume", "--last"] },
  opencode: { begin: ["run"], goOn: ["run", "--continue"] },
  pi: { begin: ["-p"], goOn: ["-p", "--continue"] },
}

/** Variables by which each program keeps its history in another folder than usual. */
const movedHistory = {
  claude: (userHome) => ({ CLAUDE_CONFIG_DIR: moved(userHome, ".claude") }),
  codex: (userHome) => ({ CODEX_HOME: moved(userHome, ".codex") }),
  opencode: (userHome) => ({ XDG_DATA_HOME: join(userHome, "moved"), OPENCODE_DB: "other.db" }),
  pi: (userHome) => ({ PI_CODING_AGENT_DIR: moved(userHome, ".pi/agent"), PI_CODING_AGENT_SESSION_DIR: "~/talks" }),
}

const moved = (userHome, folder) => {
  renameSync(join(userHome, folder), join(userHome, "moved"))
  return join(userHome, "moved")
}

/** Takes a turn with the program itself, and gives the items that it makes. */
const withoutDrover = async ({ home, model }, agent, how, reply) => {
  const prompt = model.script({ say: reply })
  // OpenCode would put an argument with a space in it between quotes.
  const words = agent === "opencode" ? prompt.split(" ") : [prompt]
  const options = { cwd: home.work, env: home.env, input: "" }
  const { code, stderr } = await new Running(agent, [...commandLines[agent][how], ...words], options).done
  expect(code, stderr).toBe(0)
  return [
    ["user_message", prompt],
    ["assistant_message", reply],
  ]
}

const itemsOf = async (home, id) =>
  (await home.ok("sessions", "items", id, "--limit", 500)).items.map(
    ({ kind, text, tool, toolCallId, arguments: given, failed }) => ({ kind, text, tool, toolCallId, given, failed }),
  )

describe.each(agents)("%s", (agent) => {
  test("a history is imported once, goes on in Drover and outside it, and Drover's own runs are left out", async () => {
    const setup = await agentHome(agent)
    const { home, model } = setup
    Object.assign(home.env, movedHistory[agent](home.env.HOME))
    const importAll = () => home.ok("import", "--from", agent)
    const startedAt = Date.now()
    const first = await withoutDrover(setup, agent, "begin", "The word is quince.")
    const endedAt = Date.now()

    const { sessionIds, ...tally } = await importAll()
    expect(tally).toMatchObject({ sessionsAdded: 1, itemsAdded: 2, skipped: [] })
    const [id] = sessionIds
    expect(await home.transcript(id)).toEqual(first)
    const { items } = await home.ok("sessions", "items", id)
    expect(items.filter(({ timestampMs }) => timestampMs < startedAt || timestampMs > endedAt)).toEqual([])
    expect((await home.ok("sessions", "list")).sessions).toMatchObject([
      { sessionId: id, agent, projectPath: home.work },
    ])
    expect(await importAll()).toMatchObject({ sessionsAdded: 0, sessionsUnchanged: 1, itemsAdded: 0 })

    const second = await withoutDrover(setup, agent, "goOn", "The next is medlar.")
    expect(await importAll()).toMatchObject({ sessionsAdded: 0, sessionsExtended: 1, itemsAdded: 2, skipped: [] })

    const question = model.script({ say: "Quince and medlar." })
    await home.ok("send", id, question)
    expect(await home.wait(id)).toMatchObject({
      state: "completed",
      final: "Quince and medlar.",
      usage_total: { input_tokens: tokensPerCall.input, output_tokens: tokensPerCall.output },
    })
    expect(model.requests.at(-1)).toMatch(/The word is quince\..*The next is medlar\./s)
    await home.ok("host", "stop")
    expect(await importAll()).toMatchObject({ sessionsUnchanged: 1, itemsAdded: 0, skipped: [] })

    const last = await withoutDrover(setup, agent, "goOn", "The last is sloe.")
    const own = await home.launch(agent, model.script({ say: "Drover's own." }))
    await home.wait(own)
    expect(await importAll()).toMatchObject({
      sessionsAdded: 0,
      itemsAdded: 2,
      skipped: [{ reason: expect.stringContaining("a session that Drover ran") }],
    })
    const resumed = [
      ["user_message", question],
      ["assistant_message", "Quince and medlar."],
    ]
    expect(await home.transcript(id)).toEqual([...first, ...second, ...resumed, ...last])

    for (const erased of [id, own]) await home.ok("clean", "--session", erased, "--apply")
    const asErased = { reason: expect.stringContaining("was erased") }
    expect(await importAll()).toMatchObject({ sessionsAdded: 0, skipped: [asErased, asErased] })
  })

  // With RECORD_FIXTURES=1, the history written here replaces the fixture in test/histories.
  test("tools, a steer and a compaction are imported as they read live", async () => {
    const { home, model, tools } = await agentHome(agent)
    const slow = slowCommand(home)
    const note = tools.write(join(home.work, "note.txt"), "hello\n")
    const task = model.script(
      { think: "A note will do.", say: "I will write a note.", ...note },
      tools.run(slow.command),
    )
    const id = await home.launch(agent, task, "--yolo")
    await slow.started()
    const enoughToCompact = { say: "Some history. ".repeat(10_000) }
    await home.ok("send", id, "--steer", model.script(tools.run("cat missing.txt"), enoughToCompact))
    slow.finish()
    await home.wait(id)
    const overflow = model.script({ ...tools.run("true"), inputTokens: 990_000 }, { say: "A short summary." })
    await home.ok("send", id, overflow, "--yolo")
    expect((await home.wait(id)).state).toBe("completed")

    // The agent is still running, with its files open.
    const other = new TestHome()
    other.env.HOME = home.env.HOME
    const { sessionIds, skipped } = await other.ok("import", "--from", agent)
    expect(skipped).toEqual([])
    expect(sessionIds).toHaveLength(1)
    const live = (await itemsOf(home, id)).map((item) =>
      item.kind === "summary" ? { ...item, text: expect.stringMatching(/^A short summary\./) } : item,
    )
    expect(live.map(({ kind }) => kind)).toContain("summary")
    expect(await itemsOf(other, sessionIds[0])).toEqual(live)

    const newHome = new TestHome()
    newHome.env.HOME = home.env.HOME
    await newHome.ok("import", home.write("moved.jsonl", (await home.cli("sessions", "export", id, "--jsonl")).stdout))
    expect(await newHome.ok("import", "--from", agent)).toMatchObject({ itemsAdded: 0, skippedCount: 1 })
    await home.ok("host", "stop")
    if (process.env.RECORD_FIXTURES) recordFixture(agent, home)
  })
})

test("a conversation begun with Claude Code goes on with Codex, and then with Pi", async () => {
  const setup = await agentHome("claude")
  const { home, model } = setup
  await withoutDrover(setup, "claude", "begin", "The word is quince.")
  let [id] = (await home.ok("import", "--from", "claude")).sessionIds
  for (const [agent, heard, say] of [
    ["codex", "The word is quince.", "The next is medlar."],
    ["pi", "The next is medlar.", "The last is sloe."],
  ]) {
    Object.assign(home.env, setUpProgram(agent, home.env.HOME, model.url))
    id = await home.launch(agent, model.script({ say }), "--from", id)
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: say })
    expect(model.requests.at(-1)).toContain(heard)
  }
  expect(model.requests.at(-1)).toContain("The word is quince.")
})
