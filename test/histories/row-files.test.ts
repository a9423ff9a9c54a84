import { appendFileSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { historyReaders } from "../../src/host/features/history/imports/histories/catalog.ts"
import { asLines, HistoryHome, recorded, recordedKinds } from "./history-home.ts"

/** Reads a file without a host. */
const read = async (agent, path) => {
  const [items, skipped] = [[], []]
  for await (const conversation of historyReaders[agent]({ path, variables: {}, skip: (one) => skipped.push(one) }))
    for await (const batch of conversation.items) items.push(...batch)
  return { items, skipped }
}

const firstPromptIn = (rows) => rows.findIndex((row) => /"(user|UserMessage)".*script-1-/.test(JSON.stringify(row)))

describe.each(["claude", "codex", "pi"])("%s", (agent) => {
  test("a file that is cut and then grows is imported once, with its times and folder, and stays as it is", async () => {
    const home = new HistoryHome()
    const missing = await home.json("import", "--from", agent)
    expect(missing).toMatchObject({ code: 5, error: { message: expect.stringContaining(home.env.HOME) } })

    const file = home.keep(agent)
    const [whole, { items }] = [readFileSync(file, "utf8"), await read(agent, file)]
    const begun = whole.slice(0, whole.indexOf("Some history."))
    writeFileSync(file, begun)
    const { id, ...first } = await home.importOne(agent)
    expect(first).toMatchObject({
      itemsAdded: 10,
      skipped: [{ file, line: begun.split("\n").length, reason: expect.stringContaining("cut") }],
    })
    appendFileSync(file, whole.slice(begun.length))
    const before = home.userFiles()
    expect(await home.importFrom(agent)).toMatchObject({ sessionsExtended: 1, itemsAdded: 6, skipped: [] })
    expect(await home.importFrom(agent, file)).toMatchObject({ sessionsUnchanged: 1, itemsAdded: 0 })
    expect(home.userFiles()).toEqual(before)

    expect(items.map(({ kind }) => kind)).toEqual(recordedKinds)
    expect([7, 14].map((index) => items[index].text)).toEqual([
      "Follow script-2-please",
      expect.stringMatching(/^A short summary\./),
    ])
    const stored = (await home.ok("sessions", "items", id)).items
    expect(stored.map(({ text }) => text)).toEqual(items.map(({ text }) => text))
    for (const { timestampMs } of stored) expect(whole).toContain(new Date(timestampMs).toISOString())
    expect(await home.listed()).toMatchObject([
      { agent, projectPath: "/scratch/work", title: "Follow script-1-please" },
    ])
  })

  test("a file that is cut anywhere gives the first of its items", async () => {
    const home = new HistoryHome()
    const [rows, file] = [recorded(agent), home.keep(agent)]
    const [whole, { items }] = [readFileSync(file), await read(agent, file)]
    const min = Buffer.byteLength(asLines(rows.slice(0, firstPromptIn(rows) + 1)))
    const property = fc.asyncProperty(fc.integer({ min, max: whole.length }), async (length) => {
      writeFileSync(file, whole.subarray(0, length))
      const cut = await read(agent, file)
      expect(cut.items).toEqual(items.slice(0, cut.items.length))
      expect(cut.skipped).toHaveLength([whole[length - 1], whole[length]].includes(0x0a) ? 0 : 1)
    })
    await fc.assert(property, { seed: 1, numRuns: 40 })
  })

  test("rows that cannot be read are reported by line, and cost no others", async () => {
    const home = new HistoryHome()
    const [rows, file] = [recorded(agent), home.keep(agent)]
    const { items } = await read(agent, file)
    const at = firstPromptIn(rows) + 1
    const misshapen = {
      claude: { type: "assistant", message: { content: 7 } },
      codex: { type: "event_msg", payload: { type: "item_completed", item: { type: "AgentMessage", content: 7 } } },
      pi: { type: "message", message: { role: "assistant", content: 7 } },
    }
    const bad = ['{"type":', "null", { type: "novel", message: "x", payload: {} }, misshapen[agent]]
    writeFileSync(file, `\uFEFF${asLines(rows.toSpliced(at, 0, ...bad)).replaceAll("\n", "\r\n")}`)
    const mangled = await read(agent, file)
    expect(mangled.items).toEqual(items)
    expect(mangled.skipped).toEqual(
      [/not a JSON object/, /not a JSON object/, /"novel"/, /shape/].map((reason, index) => ({
        file,
        line: at + index + 1,
        reason: expect.stringMatching(reason),
      })),
    )
  })

  test("any value in any field gives items that can be stored", async () => {
    const home = new HistoryHome()
    const [rows, file] = [recorded(agent), home.keep(agent)]
    const at = firstPromptIn(rows) + 1
    const property = fc.asyncProperty(fc.integer({ min: 3, max: 40 }), fc.jsonValue(), async (period, junk) => {
      let count = 0
      const spoiled = (name, value) => (name !== "" && value !== junk && ++count % period === 0 ? junk : value)
      const spoil = (row) => JSON.stringify(JSON.parse(JSON.stringify(row), spoiled))
      writeFileSync(file, asLines([...rows.slice(0, at), ...rows.slice(at).map(spoil)]))
      const { items, skipped } = await read(agent, file)
      expect(skipped.filter(({ line }) => line === undefined)).toEqual([])
      for (const item of items) expect([typeof item.text, Number.isInteger(item.timestampMs)]).toEqual(["string", true])
    })
    await fc.assert(property, { seed: 1, numRuns: 40 })
  })
})

test("Claude Code's titles and commands are kept, and what it injects is not", async () => {
  const home = new HistoryHome()
  const user = (content, flags = {}) => ({ type: "user", message: { role: "user", content }, ...flags })
  const text = (words) => ({ type: "text", text: words })
  const file = home.keep("claude", [
    ...recorded("claude"),
    { type: "custom-title", customTitle: "Given" },
    { type: "ai-title", aiTitle: "Generated" },
    user("A skill's text", { isMeta: true }),
    user("A sub-agent's task", { isSidechain: true }),
    user("<task-notification>Done</task-notification>"),
    user("<command-name>/model</command-name>\n<command-args>opus</command-args>"),
    user("<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>it</command-args>"),
    user([text("<ide_opened_file>a.ts</ide_opened_file>"), { type: "image" }, text("What is <b>this</b>?")]),
  ])
  home.write(join(file, "../broken.jsonl"), "not a history\n")
  renameSync(join(home.env.HOME, ".claude"), join(home.root, "moved"))
  const { transcript, skipped } = await home.importOne("claude", {
    env: { CLAUDE_CONFIG_DIR: join(home.root, "moved") },
  })
  expect(transcript.slice(recordedKinds.length)).toEqual([
    ["system", "/model opus"],
    ["user_message", "/fix it"],
    ["user_message", "[image]\n\nWhat is <b>this</b>?"],
  ])
  expect(skipped.map(({ reason }) => reason).sort()).toEqual([
    expect.stringContaining("attachment"),
    expect.stringContaining("which conversation"),
  ])
  expect(await home.listed()).toMatchObject([{ title: "Given" }])
})

test("a Codex thread keeps its name and the files that follow a revert, and a sub-agent's is no session", async () => {
  const home = new HistoryHome()
  const [meta, ...rows] = recorded("codex-before-revert")
  const file = home.keep("codex", [meta, ...rows])
  const { id } = meta.payload
  home.write(
    file.replace("10-00-00", "10-05-00").replace(".jsonl", `_${id}.jsonl`),
    asLines(recorded("codex-after-revert")),
  )
  home.write(join(home.env.HOME, ".codex/session_index.jsonl"), asLines([{ id, thread_name: "Named" }]))
  const part = { ...meta.payload, id: id.replace(/^./, "f"), source: { subagent: { thread_spawn: {} } } }
  home.keep("codex", [{ ...meta, payload: part }, ...rows])
  const { transcript, skipped } = await home.importOne("codex")
  const replies = transcript.filter(([kind]) => kind === "assistant_message").map(([, text]) => text)
  expect([replies, skipped]).toEqual([["I will write a note.", "One.", "Two.", "Three."], []])
  expect(await home.listed()).toMatchObject([{ title: "Named" }])
})

test("a Codex thread in the legacy format gives each message once, and its tool calls", async () => {
  const { items, skipped } = await read("codex", new HistoryHome().keep("codex", recorded("codex-legacy")))
  expect(skipped).toEqual([])
  expect(items).toMatchObject([
    { kind: "user_message", text: "Follow script-1-please" },
    { kind: "reasoning", text: "A note will do." },
    { kind: "assistant_message", text: "I will write a note." },
    { kind: "tool_call", text: expect.stringContaining("Add File: note.txt") },
    { kind: "tool_result", failed: false },
    { kind: "tool_call", text: "shell: cat note.txt missing.txt" },
    { kind: "tool_result", tool: "shell", text: expect.stringContaining("hello"), failed: true },
    { kind: "assistant_message", text: "One." },
    { kind: "user_message", text: "Follow script-2-please" },
    { kind: "assistant_message", text: "Two." },
  ])
})

test("Pi's folder setting, names, skills and shell commands are followed", async () => {
  const home = new HistoryHome()
  const message = (fields) => ({ type: "message", id: "a1", message: fields })
  const rows = [
    ...recorded("pi"),
    { type: "session_info", name: "Named" },
    { type: "custom_message", content: "Injected", display: false },
    message({ role: "user", content: '<skill name="pdf" location="/s/SKILL.md">\nHow to\n</skill>\n\nsplit it' }),
    message({ role: "bashExecution", command: "ls", output: "a.txt", exitCode: 0 }),
  ]
  home.write(join(home.env.HOME, "talks/one.jsonl"), asLines(rows))
  home.write(join(home.env.HOME, ".pi/agent/settings.json"), '{"sessionDir": "~/talks"}')
  expect((await home.importOne("pi")).transcript.slice(recordedKinds.length)).toEqual([
    ["user_message", "/skill:pdf split it"],
    ["tool_call", "bash: ls"],
    ["tool_result", "a.txt"],
  ])
  expect(await home.listed()).toMatchObject([{ title: "Named" }])
})
