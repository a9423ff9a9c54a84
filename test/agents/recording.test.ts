import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { agentHome, agents, answerNext } from "./harness.ts"

// With RECORD_FIXTURES=1, what the programs printed here replaces the fixtures of test/translators.

/** These hold the agents' own prompts, catalogues and settings, or facts about the machine. */
const PRIVATE_FIELD =
  /^(commands|agents|models|tools|toolsAdded|skills|slash_commands|plugins|config|origins|layers|body|messages|systemPrompt|sections|userAgent|memory_paths|messaging_socket_path|pid|processId|account|installationId|serverName)$/

/** What an agent adds to a result for its model's or its user's benefit. */
const ADVICE = / \(file state.*| You can now continue.*|\n\nIf other sessions.*/s

/** Pieces of a call's arguments go, since a path may be split between two of them. */
const scrubbedValue = (name, value) => {
  if (PRIVATE_FIELD.test(name) || name === "partial_json" || value?.role === "system") return undefined
  if (value?.type === "toolcall_delta") return { type: value.type }
  return typeof value === "string" ? value.replace(ADVICE, "") : value
}

const scrubbed = (line, root) => {
  const moved = line.replaceAll(root.slice(1), "scratch").replaceAll(root.replaceAll("/", "-"), "-scratch")
  return JSON.stringify(JSON.parse(moved), scrubbedValue)
}

const isOfInterest = (line) => line.startsWith("{") && !/^\{"method":"(configWarning|warning|remoteControl)/.test(line)

test.each(agents)("a definition's command takes the place of %s, here to tap what it prints", async (agent) => {
  const { home, model, tools } = await agentHome(agent)
  const tap = join(home.root, "tap")
  home.define("tapped", { runner: agent, command: ["sh", "-c", `${agent} "$@" | tee -a '${tap}'`, "sh"] })
  const task = model.script(
    { think: "A note will do.", say: "I will write a note.", ...tools.write(join(home.work, "note.txt"), "hello\n") },
    tools.run("cat note.txt"),
    tools.ask("Which colour?", ["red", "blue"]),
    tools.run("rm note.txt"),
  )
  const id = await home.launch("tapped", task)
  for (const answer of ["allow", "allow", "blue"]) await answerNext(home, id, answer)
  await home.wait(id)
  await home.ok("send", id, "--steer", model.script({ say: "The note stays, and it is blue." }))
  await answerNext(home, id, "deny")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "The note stays, and it is blue." })
  await home.ok("send", id, model.script({ error: 400, say: "Out of order" }))
  expect((await home.wait(id)).state).toBe("failed")
  await home.ok("host", "stop")

  const lines = readFileSync(tap, "utf8").split("\n").filter(isOfInterest)
  const recording = lines.map((line) => `${scrubbed(line, home.root)}\n`).join("")
  expect(recording).toContain("The note stays")
  expect(recording).not.toContain(home.root)
  if (!process.env.RECORD_FIXTURES) return
  const folder = join(import.meta.dirname, "../translators/fixtures")
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, `${agent}.jsonl`), recording)
})
