import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import Sqlite from "better-sqlite3"
import { expect, test } from "vitest"
import { script, TestHome } from "../support/home.ts"
import { RepositoryHome } from "../workers/repository.ts"

const filesOf = (home) =>
  readdirSync(home.path, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))

const filesWith = (home, marker) =>
  filesOf(home).filter((file) => readFileSync(file).includes(marker) || file.includes(marker))
const bytesOf = (home) => filesOf(home).reduce((sum, file) => sum + statSync(file).size, 0)
const from = ({ hostInstanceId, sequence }) => ["--after-host", hostInstanceId, "--after-sequence", sequence]

test("erased text is in no file of the home, the files shrink, and the other sessions are unchanged", async () => {
  const home = new TestHome()
  const agent = home.puppet()
  const { cursor } = await home.ok("sessions", "list")
  const attach = (name, content) => ["--attach", home.write(name, content)]
  const doomed = await home.launch(
    agent,
    script({ say: "zebra reply ", times: 50_000 }),
    "--title",
    "zebra title",
    ...attach("zebra.txt", "zebra body"),
    ...attach("shared", "both"),
  )
  const [second, kept] = [
    await home.launch(agent, "first"),
    await home.launch(agent, "stays", ...attach("shared", "both")),
  ]
  // Texts of mixed sizes from several sessions share pages, which is where deleted rows leave stale copies.
  for (let round = 0; round < 60; round += 1) {
    for (const [sessionId, word] of [
      [doomed, "zebra "],
      [second, "yak "],
      [kept, "stays "],
    ]) {
      await home.api("follow-up", { sessionId, message: { text: word.repeat(1 + ((round * 37) % 150)) } })
    }
  }
  for (const id of [doomed, second, kept]) await home.ok("sessions", "wait", id, "--condition", "idle")
  const [transcript, events, bytes] = [await home.transcript(kept), await home.events(), bytesOf(home)]

  expect(await home.ok("clean", "--session", doomed)).toMatchObject({
    mode: "preview",
    eligible: { sessions: 1, sessionIds: [doomed] },
  })
  expect(await home.events()).toEqual(events)
  expect(await home.ok("clean", "--session", doomed, "--apply")).toMatchObject({
    removed: { sessions: 1 },
    copies: expect.arrayContaining([expect.stringContaining("puppet")]),
  })
  expect(filesWith(home, "zebra")).toEqual([])
  await home.ok("clean", "--session", second, "--apply")
  expect(filesWith(home, "yak yak")).toEqual([])
  expect(bytesOf(home)).toBeLessThan(bytes - 600_000)
  expect(readdirSync(join(home.path, "attachments"))).toHaveLength(1)

  expect((await home.json("sessions", "read", doomed)).code).toBe(5)
  for (const verb of ["verify", "rebuild", "verify"]) await home.ok("projections", verb)
  expect(await home.transcript(kept)).toEqual(transcript)
  expect((await home.json("ps", "--all")).lines).toMatchObject([{ session_id: kept }])

  for (const ids of [[], [doomed]]) {
    expect(await home.json("watch", ...ids, ...from(cursor))).toMatchObject({
      code: 9,
      records: [{ reason: "cursor-expired" }],
    })
  }
  expect((await home.json("watch", kept, ...from(cursor), "--no-follow")).code).toBe(0)
  expect((await home.events()).filter(({ type }) => type === "session.erased")).toHaveLength(2)
})

test("clean takes what is old and cannot be resumed, and says why it keeps the rest", async () => {
  const home = new TestHome()
  const finished = async (...args) => (await home.wait(await home.launch(...args))).session_id
  const resumable = await finished("shell", "true", "--yolo", "--attach", home.write("note", "x"))
  const spent = await finished(home.puppet({ name: "forgetful", quirks: ["--no-resume"] }), "hello")
  // Its folder may be on a disk that is not mounted.
  const homeless = await finished("shell", "true", "--yolo", "--dir", home.folder("gone"))
  rmSync(join(home.root, "gone"), { recursive: true })
  const parent = await home.launch(home.puppet(), script({ gate: "go" }))
  const { sessionId: worker } = await home.ok("sessions", "spawn", parent, "--expected-run", parent, "--text", "x")
  home.open("go")
  await home.json("wait", parent, worker, "--all")
  const queued = await finished("shell", "true", "--yolo")
  await home.ok("sessions", "queue", "pause", queued)
  await home.ok("send", queued, "true", "--queue")
  await home.ok("host", "stop")
  const active = await home.launch("shell", "true")
  await home.wait(active)

  expect((await home.ok("clean")).eligible.sessions).toBe(0)
  expect((await home.ok("clean", "--older-than", "0s", "--apply")).removed.sessionIds).toEqual([spent])
  expect(readdirSync(join(home.path, "scratch", resumable))).toEqual([])
  const all = await home.ok("clean", "--older-than", "0s", "--include-sessions", "--apply")
  expect(all.removed.sessionIds).toEqual([homeless, resumable])
  expect(Object.fromEntries(all.protected.map(({ id, reason }) => [id, reason]))).toEqual({
    [active]: expect.stringContaining("active run"),
    [queued]: expect.stringContaining("queued"),
    [worker]: expect.stringContaining("delegation is open"),
    [parent]: expect.stringContaining("Workers"),
  })
})

test("a worktree with uncommitted, untracked or unmerged work, or that is in use, is kept", async () => {
  const home = new RepositoryHome()
  const kept = {
    [await home.inWorktree("echo more >> a.txt")]: "uncommitted",
    [await home.inWorktree("touch new.txt")]: "untracked",
    [await home.inWorktree("git commit -q --allow-empty -m work")]: "unmerged",
    [await home.inWorktree("git commit -q --allow-empty -m work; git checkout -q --detach trunk")]: "unmerged",
  }
  const used = await home.inWorktree("true")
  const user = await home.launch("shell", "true", "--dir", join(home.path, "worktrees", used))
  Object.assign(kept, { [used]: "in use", [user]: "active run" })
  const gone = [
    await home.inWorktree("true"),
    await home.inWorktree("echo new > c.txt"),
    await home.inWorktree("git commit -q --allow-empty -m w; git branch saved"),
  ]
  await home.ok("merge", gone[1])

  const result = await home.ok("clean", "--older-than", "0s", "--include-sessions", "--apply")
  expect(result.removed).toMatchObject({ worktrees: 3, sessionIds: gone.toReversed() })
  for (const { id, reason } of result.protected) expect(reason).toContain(kept[id])
  expect(result.protected).toHaveLength(6)
  for (const id of gone)
    expect([
      existsSync(join(home.path, "worktrees", id)),
      home.git("for-each-ref").includes(id),
      home.git("worktree", "list").includes(id),
    ]).toEqual([false, false, false])
})

test("an erasure that a crash cut short is finished by the next host, and an erased session can be imported again", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet(), "zebra")
  await home.wait(id)
  const [saved, transcript] = [
    home.write("saved", (await home.cli("sessions", "export", id, "--jsonl")).stdout),
    await home.transcript(id),
  ]
  // A reader keeps the write-ahead log from being emptied, which holds the purge up until the crash.
  const reader = new Sqlite(join(home.path, "log.db"), { readonly: true })
  reader.exec("BEGIN; SELECT count(*) FROM texts")
  const watcher = home.start("watch", "--type", "session.erased", "--jsonl")
  await watcher.until(({ lines }) => lines.length > 0)
  const cleaning = home.start("clean", "--session", id, "--apply")
  await watcher.until(({ events }) => events.length > 0)
  await Promise.all([cleaning.kill(), watcher.kill()])
  await home.crash()
  reader.close()

  await home
    .start("watch", "--from-start", "--type", "session.purged", "--jsonl")
    .until(({ events }) => events.length > 0)
  expect(filesWith(home, "zebra")).toEqual([])
  await home.ok("import", saved)
  expect(await home.transcript(id)).toEqual(transcript)
  expect((await home.ok("projections", "verify")).ok).toBe(true)
})

test("an erased session's usage leaves the totals", async () => {
  const home = new TestHome()
  const spend = async (...steps) => (await home.wait(await home.launch(home.puppet(), script(...steps)))).session_id
  const [priced] = [
    await spend({ cost: 0.3 }, { tokens: { inputTokens: 5 } }),
    await spend({ tokens: { inputTokens: 7 } }),
  ]
  const totals = async () => {
    const ways = [
      ["--by", "agent"],
      ["--by", "day"],
      ["--by", "project", "--since", "1h"],
      ["--by", "session"],
    ]
    const all = await Promise.all(ways.map(async (flags) => (await home.ok("usage", ...flags)).total))
    for (const total of all) expect(total).toEqual(all[0])
    return all[0]
  }
  expect(await totals()).toMatchObject({ input_tokens: 12, cost_usd: 0.3 })
  await home.ok("clean", "--session", priced, "--apply")
  expect(await totals()).toMatchObject({ input_tokens: 7, cost_usd: null })
})
