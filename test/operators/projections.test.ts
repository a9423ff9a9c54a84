import { expect, test } from "vitest"
import { script, TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { finished, inLog } from "./log-file.ts"

const TOOL_CALLS = 4000

/** A log long enough that a rebuild takes many commits. */
const longHome = async () => {
  const home = new TestHome()
  const steps = Array.from({ length: TOOL_CALLS }, () => ({ tool: "t" }))
  const id = await home.launch(home.puppet(), script(...steps, { cost: 2 }, { say: "done" }), "--title", "long")
  await home.wait(id)
  return { home, id }
}

/** What each projection says of a session. */
const views = async (home, sessionId) => {
  const ask = async (operation, input) => ({ ...(await home.api(operation, input)).outcome, cursor: undefined })
  return {
    session: (await ask("list", {})).sessions.find((session) => session.sessionId === sessionId),
    turns: await ask("turns", { sessionId }),
    items: await ask("items", { sessionId, after: 2 * TOOL_CALLS - 5 }),
    usage: await ask("usage", { sessionId }),
  }
}

const states = async (home) => (await home.api("projections-status")).outcome.projections.map(({ state }) => state)

const strayTables = (home) =>
  inLog(home, (db) =>
    db
      .prepare(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'projected_*' EXCEPT SELECT tableName FROM projections",
      )
      .pluck()
      .all(),
  )

test("a rebuild serves commands and whole answers meanwhile, and causes no effect", async () => {
  const { home, id } = await longHome()
  const [before, { headSequence }] = [await views(home, id), await home.ok("status")]
  expect(before.usage.total.cost_usd).toBe(2)
  const { projections } = await home.ok("projections", "status")
  expect(projections.map(({ name }) => name)).toEqual(expect.arrayContaining(["sessions", "transcript"]))
  expect(projections.find(({ name }) => name === "sessions")).toMatchObject({
    sequence: headSequence,
    lag: 0,
    state: "ready",
  })

  const rebuild = home.start("projections", "rebuild", "--json")
  const created = []
  let servedMeanwhile = 0
  while (rebuild.code === undefined) {
    created.push((await home.api("create", { directory: home.work, agent: "shell" })).outcome.sessionId)
    expect((await home.api("list", { limit: 1 })).outcome.sessions[0].sessionId).toBe(created.at(-1))
    await home.api("archive", { sessionId: created.at(-1) })
    if ((await states(home)).includes("rebuilding")) servedMeanwhile += 1
    expect(await views(home, id)).toEqual(before)
  }
  expect([rebuild.code, servedMeanwhile > 0]).toEqual([0, true])
  expect((await home.api("list", { archived: true, limit: 500 })).outcome.sessions).toHaveLength(created.length)
  expect(await home.ok("projections", "verify")).toMatchObject({ ok: true, differences: [] })
  expect((await home.ok("status")).headSequence).toBe(headSequence + 2 * created.length)
  expect(home.received).toHaveLength(1)
  await eventually(() => strayTables(home).length === 0)
})

test("a SIGKILL in the middle of a rebuild, a new version and dropped tables are all mended from the log", async () => {
  const { home, id } = await longHome()
  const before = await views(home, id)
  const expectWhole = async () => {
    await home.ok("host", "start")
    expect(await views(home, id)).toEqual(before)
    expect((await home.json("projections", "verify")).code).toBe(0)
    await eventually(() => strayTables(home).length === 0)
    await home.ok("host", "stop")
  }

  // The kill races the rebuild, so it is repeated until it has left half-built tables.
  while (strayTables(home).length === 0) {
    const { pid } = await home.ok("host", "start")
    let isDone = false
    home
      .api("projections-rebuild")
      .catch(() => {})
      .finally(() => (isDone = true))
    while (!isDone && !(await states(home)).includes("rebuilding"));
    process.kill(pid, "SIGKILL")
    await eventually(() => !isAlive(pid))
  }
  await expectWhole()

  inLog(home, (db) => db.exec("UPDATE projections SET version = 0 WHERE name IN ('sessions', 'usage')"))
  inLog(home, (db) =>
    db.exec(`UPDATE ${tableOf(db, "sessions")} SET title = 'stale'; DROP TABLE ${tableOf(db, "transcript")}`),
  )
  await expectWhole()

  inLog(home, (db) => {
    const derived =
      "SELECT type, name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT IN ('events', 'texts', 'receipts', 'keeper_positions')"
    for (const { type, name } of db.prepare(derived).all()) db.exec(`DROP ${type} IF EXISTS ${name}`)
  })
  await expectWhole()
  expect(home.received).toHaveLength(1)
})

const tableOf = (db, name) => db.prepare("SELECT tableName FROM projections WHERE name = ?").pluck().get(name)

test("verify names changed and missing rows and exits 1, and a rebuild mends them", async () => {
  const home = new TestHome()
  const [changed, missing] = [await finished(home, "echo one"), await finished(home, "echo two")]
  inLog(home, (db) => {
    db.prepare(`UPDATE ${tableOf(db, "sessions")} SET title = 'forged' WHERE sessionId = ?`).run(changed)
    db.prepare(`DELETE FROM ${tableOf(db, "runs")} WHERE sessionId = ?`).run(missing)
  })
  const { code, stdout } = await home.cli("projections", "verify")
  expect(code).toBe(1)
  expect(stdout).toMatch(new RegExp(`sessions: .*${changed} differs in title`))
  expect(stdout).toMatch(new RegExp(`runs: .*${missing}.* is missing`))
  expect(stdout).toContain("drover projections rebuild")

  expect((await home.json("projections", "rebuild", "sessions", "nonsense")).code).toBe(5)
  await home.ok("projections", "rebuild", "sessions")
  expect((await home.json("projections", "verify")).outcome.differences).toMatchObject([{ projection: "runs" }])
  await home.ok("projections", "rebuild")
  await home.ok("projections", "verify")
})
