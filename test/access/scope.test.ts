import { execFileSync } from "node:child_process"
import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { operations } from "../../src/domain/operations/index.ts"
import { capabilities } from "../../src/domain/vocabulary.ts"
import { script } from "../support/home.ts"
import { boundary, grant, launch, ownerOf, projects, saying, servingHome } from "./profiles.ts"
import { samples } from "./samples.ts"

const watching = async (home, caller, ...flags) => {
  const watcher = home.start("watch", "--jsonl", ...caller.flags, ...flags)
  await watcher.until(({ lines }) => lines.length > 0)
  return watcher
}

test("a session outside the scope shows in no list, count, prefix, key, watch or delta", async () => {
  const home = await servingHome()
  const owner = ownerOf(home)
  const agent = home.puppet()
  const spend = async (directory, word, cost) => {
    const { sessionId } = await launch(home, owner, script({ say: word }, { cost }), { directory, agent })
    await boundary(home, sessionId)
    return sessionId
  }
  const profile = await grant(home, { scope: projects(home.work) })
  const watcher = await watching(home, profile, "--deltas")
  const inside = await spend(home.folder("work/part"), "open", 1)
  const hidden = await spend(home.folder("work-secret"), "SECRET", 10)
  const key = { "idempotency-key": "shared" }
  const { outcome: later } = await owner.attempt("message", { sessionId: hidden, ...saying("SECRET") }, key)
  await boundary(home, hidden)

  for (const caller of [profile, await grant(home, { scope: { kind: "sessions", ids: [inside] } })]) {
    const page = await caller.ok("list", { limit: 1 })
    expect([page.sessions.map(({ sessionId }) => sessionId), page.nextCursor]).toEqual([[inside], undefined])
    expect((await caller.ok("list", { project: home.folder("work-secret") })).sessions).toEqual([])
    expect((await caller.ok("ps", { all: true })).sessions).toHaveLength(1)
    for (const by of ["session", "project", "agent", "day"])
      expect(await caller.ok("usage", { by })).toMatchObject({ rows: [{}], total: { cost_usd: 1 } })
    expect((await caller.ok("locate", {})).sessionId).toBe(inside)
    expect((await caller.ok("status", { sessionId: "dr_" })).sessionId).toBe(inside)
    expect((await caller.ok("locate", { id: "dr_" })).sessionId).toBe(inside)
    expect(await caller.verdict("wait-boundary", { ids: [later.runId] })).toBe("session_not_found")
    expect(await caller.verdict("locate", { id: later.runId })).toBe("session_not_found")
    expect((await caller.attempt("items", { sessionId: inside, runId: later.runId })).raw).not.toMatch(
      `SECRET|${hidden}`,
    )
    expect(await caller.attempt("rename", { sessionId: inside, title: "last" }, key)).toMatchObject({ replayed: false })
    const { raw } = await caller.attempt("watch", { afterSequence: 0, follow: false })
    expect(raw).toContain(inside)
    expect(raw).not.toMatch(new RegExp(`secret|${hidden}|verifier|environment_changed`, "i"))
  }
  expect(await owner.verdict("status", { sessionId: "dr_" })).toBe("ambiguous_id")

  await watcher.until(({ events }) => events.some(({ type }) => type === "session.renamed"))
  expect(watcher.records.filter(({ kind }) => kind === "delta")).toMatchObject([{ text: "open" }])
  expect(watcher.stdout).not.toMatch(new RegExp(`secret|${hidden}`, "i"))
})

test("a profile works and binds only inside its projects and their worktrees", async () => {
  const home = await servingHome()
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      cwd: home.work,
      env: home.env,
      stdio: "pipe",
    })
  git("init")
  git("commit", "--allow-empty", "-m", "first")
  git("worktree", "add", "../linked")
  const outside = home.folder("outside")
  symlinkSync(outside, join(home.work, "link"))
  const profile = await grant(home, { scope: projects(home.work) })
  const verdicts = (path) =>
    Promise.all([
      profile.verdict("create", { agent: "shell", directory: path }),
      profile.verdict("create", { agent: "shell", directory: home.work, bindings: [{ name: "more", path }] }),
    ])
  for (const path of [home.folder("work/part"), join(home.root, "linked")])
    expect(await verdicts(path), path).toEqual(["allowed", "allowed"])
  for (const path of [
    outside,
    `${outside}/absent`,
    `${home.work}/link`,
    `${home.work}/../outside`,
    `${home.work}/link/..`,
    "/",
  ])
    expect(await verdicts(path), path).toEqual(["outside_scope", "outside_scope"])
  expect((await profile.ok("list")).sessions).toHaveLength(4)
  const part = join(home.work, "part")
  const narrow = await grant(home, { scope: projects(part) })
  expect(await narrow.verdict("create", { agent: "shell", directory: part, workspace: "new-worktree" })).toBe(
    "outside_scope",
  )
})

test("attachment roots hold against .. and links", async () => {
  const home = await servingHome()
  const root = home.folder("work/offered")
  const secret = home.write("offered-not/secret", "secret")
  symlinkSync(secret, join(root, "file-link"))
  symlinkSync(home.folder("work/offered-not"), join(root, "folder-link"))
  symlinkSync(home.write("offered/notes", "notes"), join(root, "inner-link"))
  const { sessionId } = await launch(home, ownerOf(home), "true")
  const attach = (caller, path) =>
    caller.verdict("message", { sessionId, message: { text: "true", attachments: [path] } })

  const profile = await grant(home, { attachmentRoots: [root] })
  for (const name of ["notes", "inner-link", "../offered/notes"])
    expect(await attach(profile, `${root}/${name}`), name).toBe("allowed")
  const escapes = [
    "../offered-not/secret",
    "../offered-not/absent",
    "file-link",
    "folder-link/secret",
    "folder-link/../offered-not/secret",
    "absent/../../offered-not/secret",
  ]
  for (const name of escapes) expect(await attach(profile, `${root}/${name}`), name).toBe("outside_scope")
  expect(await attach(await grant(home), `${root}/notes`)).toBe("outside_scope")
})

test("a marker in a later message, a tool call or a request never reaches a discovery-only profile", async () => {
  const home = await servingHome()
  const owner = ownerOf(home)
  const discoverer = await grant(home, { capabilities: ["sessions:discover"] })
  const watcher = await watching(home, discoverer)
  const { sessionId } = await launch(home, owner, "first message", { agent: home.puppet() })
  await boundary(home, sessionId)
  const steps = script(
    { think: "MARKER" },
    { say: "MARKER" },
    { tool: "MARKER", input: { path: "MARKER" }, output: "MARKER" },
    { form: { MARKER: { type: "string" } }, message: "MARKER" },
    { permission: { title: "MARKER", kind: "execute", rawInput: { command: "MARKER" } } },
    { fail: "MARKER" },
  )
  const { runId } = await owner.ok("message", {
    sessionId,
    message: { text: steps, attachments: [home.write("MARKER.txt", "MARKER")] },
  })
  const { followUpId, queueRevision } = await owner.ok("follow-up", { sessionId, ...saying("QUEUED MARKER") })
  await owner.ok("queue-edit", { sessionId, followUpId, queueRevision, ...saying("QUEUED MARKER again") })

  const tryEverything = async (requestId) => {
    const staged = { sessionId, runId, followUpId, queueRevision, requestId, directory: home.work }
    for (const name of Object.keys(operations)) {
      const { raw } = await discoverer.attempt(name, samples[name]?.[1](staged))
      expect(raw, name).not.toContain("MARKER")
    }
  }
  for (const text of ["MARKER", "allow"]) {
    const [{ id: requestId }] = (await boundary(home, sessionId)).pending_requests
    await tryEverything(requestId)
    expect((await discoverer.ok("ps")).sessions[0].pending_requests).toMatchObject([{ id: requestId }])
    await owner.ok("requests-respond", { sessionId, requestId, response: { kind: "text", text } })
  }
  await watcher.until(({ events }) => events.some(({ type }) => type === "run.failed"))
  await tryEverything("none")
  expect(watcher.stdout).not.toContain("MARKER")

  const replay = async (held) =>
    (await (await grant(home, { capabilities: held })).attempt("watch", { afterSequence: 0, follow: false })).raw
  expect(await replay(capabilities.filter((capability) => capability !== "sessions:read"))).not.toContain("MARKER")
  expect(await replay(["sessions:read"])).toContain("MARKER")
  expect(await replay(["sessions:read"])).not.toContain("QUEUED")
  expect(await replay(["sessions:read", "sessions:queue"])).toContain("QUEUED")
})
