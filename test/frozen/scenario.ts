import { execFileSync } from "node:child_process"
import { copyFileSync, cpSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { grant, ownerOf, policy, saying, stranger } from "../access/profiles.ts"
import { program, repository } from "../support/build-programs.ts"
import { script } from "../support/home.ts"

// A short life for a home, in which every type of event happens.

const toolsOf = (home) => {
  const { ok, attempt } = ownerOf(home)
  const boundary = async (id, more = {}) => (await ok("wait-boundary", { ids: [id], ...more })).snapshots[0]
  const begin = async (agent, text, more = {}) =>
    (
      await ok("launch", {
        directory: home.work,
        agent,
        ...saying(text),
        environment: { inherited: home.env },
        ...more,
      })
    ).sessionId
  const finished = async (agent, text, more = {}) => {
    const id = await begin(agent, text, { authorization: "yolo", ...more })
    await boundary(id)
    return id
  }
  const answer = async (sessionId, text) => {
    const [{ id }] = (await boundary(sessionId)).pending_requests
    await ok("requests-respond", { sessionId, requestId: id, response: { kind: "text", text } })
  }
  return { home, ok, attempt, boundary, begin, finished, answer }
}

const conversation = async ({ home, ok, begin, answer, boundary }) => {
  const steps = script(
    { think: "The café's menu is in a table." },
    { tool: "read", input: { path: "menu.sql" }, output: "CREATE TABLE menu;" },
    { permission: { title: "Run the migration", kind: "execute" } },
    { form: { branch: { type: "string" } } },
    { say: "The migration is done. 迁移完成 🎉" },
    { cost: 0.25 },
    { tokens: { inputTokens: 120, outputTokens: 30, totalTokens: 150 } },
  )
  const attachments = [home.write(join(home.root, "menu.txt"), "soup\n")]
  const sessionId = await begin("puppet", "", { message: { text: steps, attachments }, title: "Menu" })
  await answer(sessionId, "allow")
  await answer(sessionId, "trunk")
  await boundary(sessionId)
  await ok("start", { sessionId, ...saying("Thank you"), thinking: "high", environment: { inherited: { LANG: "C" } } })
  await boundary(sessionId)
  await ok("authorization-set", { sessionId, mode: "accept-edits" })
  for (const verb of ["archive", "unarchive"]) await ok(verb, { sessionId })
  return sessionId
}

const queueing = async ({ home, ok, begin, boundary }) => {
  const sessionId = await begin("shell", "cat")
  await boundary(sessionId)
  const author = await grant(home, {}, "author")
  const queue = async (text, caller = { ok }) => (await caller.ok("follow-up", { sessionId, ...saying(text) })).inputId
  const [first, second, third] = [await queue("echo 1"), await queue("echo 2"), await queue("echo 3", author)]
  const guarded = async (verb, input) =>
    ok(verb, { sessionId, queueRevision: (await ok("queue-list", { sessionId })).queueRevision, ...input })
  await guarded("queue-reorder", { followUpIds: [third, second, first] })
  await guarded("queue-edit", { followUpId: second, ...saying("echo two") })
  await guarded("queue-withdraw", { followUpIds: [await queue("echo 4")] })
  const authored = (await author.ok("launch", { directory: home.work, agent: "shell", ...saying("true") })).sessionId
  await boundary(authored)
  await ok("profiles-update", { name: "author", policy: policy({ cap: "deny-unapproved" }) })
  await boundary(authored)
  await ok("profiles-revoke", { name: "author" })
  await guarded("queue-adopt", { followUpIds: [third] })
  await guarded("queue-pause")
  await ok("promote", { sessionId, followUpId: first, expectedRunId: sessionId })
  const { runId } = await ok("replace", { sessionId, expectedRunId: sessionId, ...saying("cat -n") })
  await boundary(runId)
  await guarded("queue-resume")
  await ok("steer", { sessionId, ...saying("never confirmed") })
  await home.crashWithKeepers()
  await home.ok("host", "start")
}

const delegating = async ({ home, ok, attempt, begin, boundary, answer }) => {
  const sessionId = await begin("puppet", script({ leakOpening: true }, { tool: "look" }, { gate: "reviewed" }))
  const [{ env }] = JSON.parse(atob((await home.event(sessionId, "output.text")).data.text)).mcpServers
  const asParent = { authorization: `Bearer ${env.find(({ name }) => name === "DROVER_CREDENTIAL").value}` }
  const spawn = async (text, more = {}) => {
    const worker = await ok("spawn", { sessionId, agent: "shell", ...saying(text), ...more })
    await answer(worker.sessionId, "allow")
    await boundary(worker.sessionId)
    return worker
  }
  const { delegationId, sessionId: worker } = await spawn("echo new > b.txt", { workspace: "new-worktree" })
  await ok("report", { sessionId: worker, ...saying("b.txt is new") })
  const review = async (verb, input) => {
    await ok(verb, { delegationId, ...input })
    await answer(worker, "allow")
    await boundary(worker)
  }
  await review("delegations-request-revision", { revision: 1, ...saying("echo newer > b.txt") })
  for (const verdict of ["deny", "allow"]) {
    const accepting = attempt("delegations-accept", { delegationId, revision: 2, merge: true }, asParent)
    await answer(sessionId, verdict)
    await accepting
  }
  await review("delegations-reopen", saying("exit 3"))
  await ok("delegations-cancel", { delegationId })
  await ok("interrupt", { sessionId })
  await boundary(sessionId)
}

const discarding = async ({ home, ok, attempt, finished, boundary }) => {
  const sessionId = await finished("shell", "echo kept > c.txt", { workspace: "new-worktree" })
  // The ref that keeps its commits cannot be made while a file is in the place of its folder.
  const obstacle = home.write(".git/refs/drover/discarded", "")
  await attempt("discard", { sessionId })
  rmSync(obstacle)
  await ok("discard", { sessionId })
  await ok("start", { sessionId, ...saying("cat c.txt"), authorization: "yolo" })
  await boundary(sessionId)

  const moved = `${home.work}-moved`
  renameSync(home.work, moved)
  home.work = moved
  execFileSync("git", ["worktree", "repair"], { cwd: moved, stdio: "ignore" })
  await ok("merge", { sessionId })
}

const leavingJobs = async ({ home, ok, finished }) => {
  const sessionId = await finished("shell", "sleep 300 >/dev/null &")
  await home.event(sessionId, "jobs.running")
  await ok("stop-jobs", { sessionId })
  await home.event(sessionId, "jobs.ended")
}

const exporting = async ({ home, ok, attempt }, sessionId) => {
  const create = async (destination) => ({
    sessionId,
    exportOperationId: (await ok("export-create", { sessionId, destination, format: "bundle", overwrite: true }))
      .exportOperationId,
  })
  const file = join(home.folder("exports"), "menu.zip")
  await ok("export-wait", await create(file))
  await ok("export-wait", await create("/proc/menu.zip"))
  // So small an export may be over before it can be cancelled.
  while ((await attempt("export-cancel", await create(file))).error);
}

const mishaps = async ({ home, ok, attempt, finished, boundary }) => {
  await finished("broken", "Hello")
  // A file where the folder of branches belongs makes a worktree fail.
  home.git("pack-refs", "--all")
  rmSync(join(home.work, ".git/refs/heads/drover"), { recursive: true, force: true })
  home.write(".git/refs/heads/drover", "")
  await attempt("create", { directory: home.work, agent: "shell", workspace: "new-worktree" })

  const sessionId = await finished("puppet", "Remember this")
  await ok("clean", { sessionId: await finished("shell", "echo erased"), includeSessions: true, apply: true })
  await home.ok("host", "stop")
  for (const file of readdirSync(home.puppetFolder)) rmSync(join(home.puppetFolder, file))
  await home.ok("host", "start")
  await ok("start", { sessionId, ...saying("And now?") })
  await boundary(sessionId)
}

/** Gives the requests that are worth repeating later: a command with its key, and a profile's query. */
export const live = async (home) => {
  // The log will name these programs, so they run from the scratch folder rather than from the checkout.
  const puppet = join(home.root, "puppet.mjs")
  copyFileSync(program("puppet"), puppet)
  cpSync(join(repository, "dist"), join(home.root, "dist"), { recursive: true })
  symlinkSync(join(repository, "node_modules"), join(home.root, "node_modules"))
  home.cliFile = join(home.root, "dist/drover.cjs")
  home.define("puppet", { runner: "acp", command: ["node", puppet, home.puppetFolder] })
  home.define("broken", { runner: "acp", command: ["false"] })
  await home.ok("host", "start")
  const tools = toolsOf(home)
  const sessionId = await conversation(tools)
  await queueing(tools)
  await delegating(tools)
  await discarding(tools)
  await leavingJobs(tools)
  await exporting(tools, sessionId)
  await mishaps(tools)
  const history = join(home.root, "pi.jsonl")
  copyFileSync(join(import.meta.dirname, "../histories/fixtures/pi.jsonl"), history)
  await home.ok("import", "--from", "pi", history)

  const { name } = await grant(home, {}, "reader")
  await tools.ok("profiles-update", { name, policy: policy({ capabilities: ["sessions:discover"] }) })
  const backup = join(home.root, "backup")
  for (const args of [["backup", backup], ["stop"], ["restore", backup], ["start"]]) await home.ok("host", ...args)
  const { verifier, headers } = stranger(home, name)
  await tools.ok("profiles-rotate", { name, verifier })

  const keyed = ["rename", { sessionId, title: "The café's menu" }, { "idempotency-key": "frozen" }]
  await tools.attempt(...keyed)
  return [keyed, ["list", {}, headers]]
}
