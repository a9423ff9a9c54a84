import { EventEmitter, once } from "node:events"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { RepositoryHome } from "../workers/repository.ts"
import { agentHome, agents } from "./harness.ts"
import { programs, setUpProgram } from "./programs.ts"
import { ScriptedModel } from "./scripted-model.ts"

const { claude, codex, pi } = programs
const WAKE = /Delegation (\w+) \(Worker (\w+)\) is ready for review: submission (\d+)/g

const drover = (tool, input) => claude.tools.mcp("drover", tool, input)
const spawn = (agent, text) => drover("start", { action: "spawn", agent, text, workspace: "new-worktree" })

/** A step that knows only what the latest wake told the model. */
const onWake = (step) => (request) => {
  const [, delegationId, sessionId, revision] = [...JSON.stringify(request.messages).matchAll(WAKE)].at(-1)
  return step({ delegationId, revision: Number(revision) }, sessionId)
}

const readDiff = onWake((_, sessionId) => drover("read", { action: "diff", sessionId }))
const acceptAndMerge = onWake((submission) => drover("delegations", { action: "accept", ...submission, merge: true }))

test("Claude Code spawns Codex and Pi in worktrees, is woken, asks for a revision, and merges both", async () => {
  const model = await ScriptedModel.start()
  onTestFinished(() => model.stop())
  const home = new RepositoryHome()
  for (const agent of ["claude", "codex", "pi"]) Object.assign(home.env, setUpProgram(agent, home.env.HOME, model.url))

  // Each Worker ends when it is let, so that the wakes come in a known order.
  const gates = new EventEmitter()
  onTestFinished(() => {
    for (const gate of gates.eventNames()) gates.emit(gate)
  })
  const endsAt = (gate, say) => {
    const opened = once(gates, gate)
    return () => opened.then(() => ({ say }))
  }
  const draft = model.script(codex.tools.write("api.txt", "a draft\n"), endsAt("codex", "The API is drafted."))
  const revision = model.script(codex.tools.run("echo revised > api.txt"), { say: "The API is revised." })
  const manual = model.script(pi.tools.write("manual.txt", "a manual\n"), endsAt("pi", "The manual is written."))
  const plan = model.script(
    ...[spawn("codex", draft), spawn("pi", manual), { say: "Both are at work." }],
    readDiff,
    onWake((submission) => drover("delegations", { action: "request-revision", ...submission, text: revision })),
    { say: "I asked for a revision." },
    ...[acceptAndMerge, { say: "The API is in." }],
    ...[acceptAndMerge, { say: "The manual is in." }],
  )
  const parent = await home.launch("claude", plan)
  const requests = home.start("watch", "--from-start", "--type", "request.opened", "--jsonl")
  let answered = 0
  const allowNext = async () => {
    const { sessionId, data } = await requests.until(({ events }) => events[answered])
    answered += 1
    await home.ok("answer", sessionId, data.requestId, "allow")
    return data.details.tool
  }
  const parentSays = (text) => home.event(parent, "output.text", ({ data }) => data.text === text)

  expect(await home.wait(parent)).toMatchObject({ state: "completed", final: "Both are at work." })
  expect([await allowNext(), await allowNext()].sort()).toEqual(["apply_patch", "write"])
  gates.emit("codex")
  expect([await allowNext(), await allowNext()]).toEqual(["shell", "merge"])
  await parentSays("The API is in.")
  expect(home.read("api.txt")).toBe("revised\n")
  expect(existsSync(join(home.work, "manual.txt"))).toBe(false)
  gates.emit("pi")
  expect(await allowNext()).toBe("merge")
  await parentSays("The manual is in.")
  expect(home.read("manual.txt")).toBe("a manual\n")
  expect(home.git("ls-files", "--cached", "--others").trim().split("\n").sort()).toEqual([
    ".gitignore",
    "a.txt",
    "api.txt",
    "b.txt",
    "manual.txt",
  ])

  const { items } = await home.ok("sessions", "items", parent)
  const results = items.filter(({ kind }) => kind === "tool_result")
  expect(results.map(({ failed }) => failed)).toEqual(Array(6).fill(false))
  expect(results[2].text).toContain("+a draft")
  expect(items.filter(({ kind }) => kind === "user_message")).toHaveLength(4)
  const { delegations } = await home.ok("delegations", "list", "--parent", parent)
  const outcomes = delegations.map(async ({ workerSessionId, state, latestSubmissionRevision }) => [
    (await home.wait(workerSessionId)).final,
    state,
    latestSubmissionRevision,
  ])
  expect((await Promise.all(outcomes)).sort()).toEqual([
    ["The API is revised.", "accepted", 2],
    ["The manual is written.", "accepted", 1],
  ])
})

test.each(agents)("%s calls one of Drover's tools without a permission request", async (agent) => {
  const { home, model, tools } = await agentHome(agent)
  const id = await home.launch(agent, model.script(tools.mcp("drover", "read", { action: "list" }), { say: "Seen." }))
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Seen." })
  const [, result] = (await home.transcript(id)).find(([kind]) => kind === "tool_result")
  expect(JSON.parse(result).sessions).toMatchObject([{ sessionId: id }])
  expect((await home.events(id)).map(({ type }) => type)).not.toContain("request.opened")
})
