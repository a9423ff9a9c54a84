import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import Sqlite from "better-sqlite3"
import { expect, test } from "vitest"
import { using } from "../../src/eventlog/backup.ts"
import { WINDOW_SESSIONS } from "../../src/projections/search/lexical.ts"
import { boundary, grant, ownerOf, projects, saying, servingHome } from "../access/profiles.ts"
import { script } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { converse, found, idsOf, indexerOf } from "./searching.ts"

const lexicalHome = () => servingHome({ config: { semantic: { enabled: false } } })
const indexOf = (home) => join(home.path, "search/index.db")
const everywhere = { fullTranscript: true }

test("what was said is found as soon as its run ends, and reasoning, tool data and attachment bodies never are", async () => {
  const home = await lexicalHome()
  const id = await converse(home, home.puppet(), "plan the rollout", { title: "Quarterly" })
  // Each marker is spelled with an escape, so that the prompt does not hold it.
  const steps = script(
    { think: "Xthought" },
    { tool: "Xgrep", input: { pattern: "Xargument" }, output: "Xoutput", failed: true },
    { say: "Xreply about the rollout" },
  ).replaceAll("X", "\\u0058")
  const attachment = home.write("xname.txt", "xbody")
  await home.ok("sessions", "message", id, "--text", steps, "--attach", attachment)
  await boundary(home, id)
  expect(JSON.stringify(await home.transcript(id))).toMatch(/Xthought.*Xoutput/)

  for (const word of ["xreply", '"xgrep failed"', "xname.txt"])
    expect(await found(home, word, everywhere)).toEqual([id])
  for (const word of ["xthought", "xargument", "xoutput", "xbody"])
    expect([await found(home, word, everywhere), await found(home, word)]).toEqual([[], []])
  expect(await found(home, "xgrep")).toEqual([])

  const discovered = await home.ok("search", "quarterly", "work", "plan", "xreply")
  expect(discovered.degradation).toEqual({ from: "hybrid", to: "lexical", reason: "semantic_disabled" })
  expect(discovered.sessions[0].discoveryEvidence.matchedFields).toEqual([
    "title",
    "project",
    "firstInput",
    "latestReply",
  ])

  const within = { query: "rollout", sessionId: id, limit: 2, ...everywhere }
  const first = await ownerOf(home).ok("search", within)
  const second = await ownerOf(home).ok("search", { ...within, cursor: first.nextCursor })
  const { items } = await ownerOf(home).ok("items", { sessionId: id })
  expect([...first.matches, ...second.matches].map(({ nodeId }) => nodeId)).toEqual(
    items.filter(({ text }) => text.includes("rollout")).map(({ nodeId }) => nodeId),
  )

  const { stdout } = await home.cli("sessions", "search", "xreply", "--color")
  expect(stdout).toContain("\x1b[33mXreply\x1b[0m about the rollout")
  expect(stdout).toContain("drover search --full-transcript xreply")
  for (const bad of [" ", "x".repeat(4097)]) expect((await home.json("search", bad)).code).toBe(2)
})

test("places, archives, scope and capabilities bound what is found", async () => {
  const home = await lexicalHome()
  const elsewhere = home.folder("elsewhere")
  const here = await converse(home, "shell", "echo hidden", { title: "shared" })
  const there = await converse(home, "shell", "echo hidden", { title: "shared", directory: elsewhere })
  expect(await found(home, "shared", { checkout: home.work })).toEqual([here])
  expect(await found(home, "shared", { sinceMs: Date.now() + 1000 })).toEqual([])

  const scoped = await grant(home, { scope: projects(elsewhere) })
  expect(idsOf(await scoped.ok("search", { query: "hidden", ...everywhere }))).toEqual([there])
  expect(await scoped.verdict("search", { query: "hidden", sessionId: here })).toBe("session_not_found")

  const discoverer = await grant(home, { capabilities: ["sessions:discover"] })
  expect(idsOf(await discoverer.ok("search", { query: "shared hidden" }))).toEqual([])
  const { sessions } = await discoverer.ok("search", { query: "shared" })
  expect(sessions[0].discoveryEvidence).toEqual({ matchKind: "lexical", matchedFields: ["title"] })
  expect(await discoverer.verdict("search", { query: "shared", ...everywhere })).toBe("capability_missing")

  await ownerOf(home).ok("archive", { sessionId: there })
  await ownerOf(home).ok("rename", { sessionId: here, title: "renamed" })
  expect([await found(home, "shared"), await found(home, "renamed")]).toEqual([[], [here]])
  expect(await found(home, "shared", { includeArchived: true })).toEqual([there])
})

test("paging reaches every match past the window once, while ranks change", async () => {
  const home = await lexicalHome()
  const owner = ownerOf(home)
  const create = async () =>
    (await owner.ok("create", { directory: home.work, agent: "shell", title: "common" })).sessionId
  const ids = []
  while (ids.length <= WINDOW_SESSIONS) ids.push(...(await Promise.all(Array.from({ length: 28 }, create))))
  const seen = []
  let cursor
  do {
    const page = await owner.ok("search", { query: "common", limit: 70, cursor })
    expect(page.discoveryWindow.truncated).toBe(true)
    seen.push(...idsOf(page))
    cursor = page.nextCursor
    const sessionId = ids.findLast((id) => !seen.includes(id)) ?? ids[0]
    await owner.ok("message", { sessionId, ...saying("echo common") })
    await create()
    if (cursor) expect(await owner.verdict("search", { query: "other", cursor })).toBe("invalid_cursor")
  } while (cursor !== undefined)
  expect(seen.sort()).toEqual(ids.sort())
})

test("search recovers from a killed indexer and from a deleted or damaged file, and no turn notices", async () => {
  const home = await lexicalHome()
  const kill = async () => {
    const pid = await indexerOf(home)
    process.kill(pid, "SIGKILL")
    await eventually(() => !isAlive(pid))
  }
  const spoil = (from) => async () => {
    await kill()
    using(new Sqlite(indexOf(home)), (db) => db.pragma("wal_checkpoint(TRUNCATE)"))
    writeFileSync(indexOf(home), readFileSync(indexOf(home)).fill(0x55, from(statSync(indexOf(home)).size)))
  }
  const remove = () => rmSync(join(home.path, "search"), { recursive: true })
  const ids = [await converse(home, "shell", "echo lasting")]
  for (const harm of [() => {}, kill, remove, spoil(() => 0), spoil((size) => size / 2)]) {
    await harm()
    ids.unshift(await converse(home, "shell", "echo lasting"))
    expect((await boundary(home, ids[0])).final).toBe("lasting\n")
    expect(await found(home, "lasting", everywhere)).toEqual(ids)
  }
  const pid = await indexerOf(home)
  await home.crash()
  await eventually(() => !isAlive(pid))
})

test("the index follows the log unasked, is verified and rebuilt, and forgets what a restored backup lacks", async () => {
  const home = await lexicalHome()
  const status = async () =>
    (await ownerOf(home).ok("projections-status")).projections.find(({ name }) => name === "search")
  const early = await converse(home, "shell", "echo early")
  expect(existsSync(indexOf(home))).toBe(false)
  await eventually(async () => (await status()).lag === 0)

  const verify = () => ownerOf(home).attempt("projections-verify")
  expect(await verify()).toMatchObject({ ok: true })
  using(new Sqlite(indexOf(home)), (db) => db.exec("INSERT INTO transcript (rowid, words) VALUES (-1, 'planted')"))
  expect((await verify()).differences).toEqual([
    { projection: "search", row: "transcript_words term=planted", problem: "is not in the log" },
  ])
  expect(await ownerOf(home).attempt("projections-rebuild", { names: ["search"] })).toMatchObject({
    rebuilt: ["search"],
  })
  expect(await verify()).toMatchObject({ ok: true })

  await home.ok("host", "backup", join(home.root, "backup"))
  const late = await converse(home, "shell", "echo late")
  expect(await found(home, "echo")).toEqual([late, early])
  await home.ok("host", "stop")
  await home.ok("host", "restore", join(home.root, "backup"))
  await home.ok("host", "start")
  const others = [await converse(home, "shell", "echo other"), await converse(home, "shell", "echo other")]
  expect(await found(home, "echo")).toEqual([...others.reverse(), early])
})

test("clean takes a session's words out of an index that no process has open, and an import brings them back", async () => {
  const home = await lexicalHome()
  const [kept, id] = [await converse(home, "shell", "echo kept"), await converse(home, "shell", "echo zzsecretword")]
  const exported = home.write("session.jsonl", (await home.cli("sessions", "export", id, "--format", "jsonl")).stdout)
  expect(await found(home, "zzsecretword")).toEqual([id])
  await home.ok("host", "stop")
  const folder = join(home.path, "search")
  const hasTrace = () => readdirSync(folder).some((name) => readFileSync(join(folder, name)).includes("secretword"))
  expect(hasTrace()).toBe(true)
  await home.ok("clean", "--session", id, "--apply")
  expect([hasTrace(), await found(home, "echo")]).toEqual([false, [kept]])
  await home.ok("import", exported)
  expect(await found(home, "zzsecretword", everywhere)).toEqual([id])
  expect(await ownerOf(home).attempt("projections-verify")).toMatchObject({ ok: true })
})
