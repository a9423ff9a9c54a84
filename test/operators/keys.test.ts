import { existsSync, readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import Sqlite from "better-sqlite3"
import { expect, test } from "vitest"
import { HistoryHome } from "../histories/history-home.ts"
import { TestHome } from "../support/home.ts"
import { digestOf, finished, inLog, logOf } from "./log-file.ts"

const key = (name = "k") => ["--idempotency-key", name]
const idsIn = async (home) => (await home.json("ps", "--all")).lines.map(({ session_id }) => session_id)
const expectReused = async (home, ...args) =>
  expect((await home.json(...args, ...key())).error.code).toBe("idempotency_key_reused")

test("a repeated restore sets no new work aside, also after another restore", async () => {
  const home = new TestHome()
  await finished(home, "echo old")
  for (const args of [["backup", "copy"], ["stop"]]) await home.ok("host", ...args)
  const first = await home.json("host", "restore", "copy", ...key())
  await home.ok("host", "restore", "copy", ...key("other"))
  const later = await finished(home, "echo new")
  await home.ok("host", "stop")
  for (const _ of ["stopped", "running"]) {
    expect((await home.json("host", "restore", "copy", ...key())).response).toMatchObject({
      replayed: true,
      outcome: first.outcome,
    })
    expect(await idsIn(home)).toContain(later)
  }
  expect(readdirSync(home.path).filter((name) => name.startsWith("replaced-"))).toHaveLength(2)
  await expectReused(home, "host", "restore", "another")
})

test("a repeated backup writes nothing, and a refused one leaves its key free", async () => {
  const home = new TestHome()
  await finished(home, "true")
  const file = home.write("copy", "taken")
  expect((await home.json("host", "backup", file, ...key())).error.code).toBe("destination_exists")
  const backUp = () => home.json("host", "backup", file, "--overwrite", ...key())
  const { outcome } = await backUp()
  const digest = digestOf(file)
  await finished(home, "true")
  expect((await backUp()).response).toMatchObject({ replayed: true, outcome })
  expect(digestOf(file)).toBe(digest)
  await expectReused(home, "host", "backup", "another")
})

test("a repeated stop leaves a later host alone, even if the first found none", async () => {
  const home = new TestHome()
  const none = await home.ok("host", "stop", ...key("none"))
  await home.ok("host", "start")
  const first = await home.ok("host", "stop", ...key())
  expect([none.effect, first.effect]).toEqual(["not-running", "host-stopped"])
  expect((await home.json("host", "stop", ...key())).response).toMatchObject({ replayed: true, outcome: first })
  const { pid } = await home.ok("host", "start")
  expect((await home.json("host", "stop", ...key())).response).toMatchObject({ replayed: true, outcome: first })
  expect((await home.json("host", "stop", ...key("none"))).response).toMatchObject({ replayed: true, outcome: none })
  await expectReused(home, "host", "stop", "--force")
  expect(await home.ok("status")).toMatchObject({ pid, draining: false })
})

test("a repeated stop goes on waiting for the host that it stopped", async () => {
  const home = new TestHome()
  await home.launch("shell", "until [ -e go ]; do sleep 0.05; done", "--yolo")
  for (const _ of [1, 2]) expect((await home.json("host", "stop", "--timeout-ms", 1, ...key())).code).toBe(7)
  home.write("go", "")
  expect(await home.ok("host", "stop", ...key())).toMatchObject({ effect: "host-stopped" })
})

test("a repeated clean erases nothing more, and a preview uses no key", async () => {
  const home = new TestHome()
  const old = await finished(home, "true")
  const cleaning = ["clean", "--older-than", "0s", "--include-sessions", ...key()]
  await home.ok(...cleaning)
  const both = await Promise.all([home.ok(...cleaning, "--apply"), home.ok(...cleaning, "--apply")])
  expect(both.map(({ replayed }) => replayed).sort()).toEqual([false, true])
  const later = await finished(home, "true")
  expect(await home.ok(...cleaning, "--apply")).toMatchObject({ replayed: true, removed: { sessionIds: [old] } })
  await expectReused(home, "clean", "--apply")
  expect(await idsIn(home)).toEqual([later])

  const named = ["clean", "--session", later.slice(0, 9), "--apply"]
  for (const replayed of [false, true]) expect(await home.ok(...named, ...key("named"))).toMatchObject({ replayed })
  expect((await home.json(...named)).error.code).toBe("session_not_found")
})

test("a clean that a crash cut short is finished by its repeat, which takes nothing new", async () => {
  const home = new TestHome()
  const old = await finished(home, "true")
  // A reader holds the rewriting of the log up until the crash.
  const reader = new Sqlite(logOf(home), { readonly: true })
  reader.exec("BEGIN; SELECT count(*) FROM texts")
  const cleaning = ["clean", "--older-than", "0s", "--include-sessions", "--apply", ...key()]
  const first = home.start(...cleaning)
  await home.start("watch", "--from-start", "--type", "session.erased", "--jsonl").until(({ events }) => events[0])
  await first.kill()
  await home.crash()
  reader.close()
  const later = await finished(home, "true")
  expect(await home.ok(...cleaning)).toMatchObject({ removed: { sessions: 1, sessionIds: [old] } })
  expect(await idsIn(home)).toEqual([later])
})

test("a repeated import or rebuild does nothing", async () => {
  const home = new HistoryHome()
  const file = home.keep("pi")
  const importing = ["import", "--from", "pi", file, ...key()]
  const { outcome } = await home.json(...importing)
  expect((await home.json(...importing)).response).toMatchObject({ replayed: true, outcome })
  await expectReused(home, "import", "--from", "claude")
  await home.ok("clean", "--session", outcome.sessionIds[0], "--apply")
  expect((await home.json(...importing)).error.code).toBe("session_erased")
  expect(await home.listed()).toEqual([])

  const tables = () => inLog(home, (db) => db.prepare("SELECT tableName FROM projections").pluck().all())
  await home.ok("projections", "rebuild", ...key("rebuild"))
  const rebuilt = tables()
  expect((await home.json("projections", "rebuild", ...key("rebuild"))).response.replayed).toBe(true)
  expect(tables()).toEqual(rebuilt)
})

test("a repeated key for an erased session says that it was erased", async () => {
  const home = new TestHome()
  const run = ["run", "shell", "touch ran", "--yolo", ...key("run")]
  const id = (await home.json(...run)).lines[0].session_id
  const commands = [
    run,
    [...run, "--detach"],
    ["send", id, "true", "--yolo", ...key("send")],
    ["sessions", "rename", id.slice(0, 9), "New", ...key("rename")],
  ]
  for (const command of commands.slice(2)) await home.ok(...command)
  await home.wait(id)
  await home.ok("clean", "--session", id, "--apply")
  rmSync(join(home.work, "ran"))
  for (const command of commands) {
    const { code, error } = await home.json(...command)
    expect
      .soft([code, error?.code, error?.message], `${command}`)
      .toEqual([5, "session_erased", expect.stringContaining(id)])
  }
  expect(existsSync(join(home.work, "ran"))).toBe(false)
})
