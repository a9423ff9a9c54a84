import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { using } from "../../src/eventlog/backup.ts"
import { currentVersion, decodeEvent } from "../../src/eventlog/codec.ts"
import { openLog } from "../../src/eventlog/database.ts"
import { migrate, migrations } from "../../src/eventlog/format.ts"
import { grant, stranger } from "../access/profiles.ts"
import { script, TestHome } from "../support/home.ts"
import { digestOf, finished, inLog, logOf, spoil } from "./log-file.ts"

const scratchLog = (use) => using(openLog(join(new TestHome().root, "scratch.db")), use)

test("the log syncs every commit, deletes securely and can give space back", () => {
  scratchLog((db) => {
    const names = ["journal_mode", "synchronous", "fullfsync", "secure_delete", "auto_vacuum"]
    expect(names.map((name) => db.pragma(name, { simple: true }))).toEqual(["wal", 2, 1, 1, 2])
  })
})

test("events and their texts refuse any change, and each text is stored once", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet(), script({ gate: "go" }), "--title", "once")
  const { run_id } = await home.ok("send", id, script({ say: "ab", times: 5 }, { touch: "QUEUED-TEXT" }), "--queue")
  home.open("go")
  expect(await home.wait(run_id)).toMatchObject({ final: "ababababab" })
  await home.ok("host", "stop")

  const bytes = readFileSync(logOf(home), "latin1")
  for (const text of ["QUEUED-TEXT", "ababababab"]) expect(bytes.split(text).length - 1, text).toBe(1)
  const changes = [
    "UPDATE events SET caller = ''",
    "DELETE FROM events",
    "UPDATE texts SET body = ''",
    "DELETE FROM texts",
  ]
  for (const sql of changes) expect(() => inLog(home, (db) => db.exec(sql)), sql).toThrow("append-only")
})

test("an old event is upcast step by step, and one that cannot be is undecodable", () => {
  const type = "queue.paused"
  const steps = { [type]: [({ cause }) => ({ why: cause.toLowerCase() }), ({ why }) => ({ reason: why })] }
  const decode = (version, data) =>
    decodeEvent({ sequence: 7, type, version, sessionId: "dr_1", data: JSON.stringify(data) }, steps)
  expect(currentVersion(type, steps)).toBe(3)
  for (const event of [
    decode(1, { cause: "REQUESTED" }),
    decode(2, { why: "requested" }),
    decode(3, { reason: "requested" }),
  ])
    expect(event).toMatchObject({ type, data: { reason: "requested" } })
  for (const event of [decode(4, { reason: "requested" }), decode(1, {}), decode(3, { why: "requested" })])
    expect(event).toMatchObject({ type: "undecodable", sequence: 7, sessionId: "dr_1" })
})

test("migrations run once, and a failing one leaves the log as it was", () => {
  scratchLog((db) => {
    const shape = () => [db.pragma("user_version", { simple: true }), db.prepare("SELECT sql FROM sqlite_schema").all()]
    const [before, next] = [shape(), [...migrations, "ALTER TABLE events ADD COLUMN note TEXT"]]
    expect(() => migrate(db, [...next, "DROP TABLE nothing_of_the_kind"])).toThrow("no such table")
    expect(shape()).toEqual(before)
    migrate(db, next)
    migrate(db, next)
    expect(shape()[0]).toBe(migrations.length + 1)
    expect(db.prepare("SELECT note FROM events").all()).toEqual([])
  })
})

test("a newer log format is refused untouched, with the version that it needs", async () => {
  const home = new TestHome()
  await home.ok("host", "start")
  await home.ok("host", "stop")
  inLog(home, (db) =>
    db.exec(`PRAGMA user_version = 99;
      INSERT INTO events (timestamp, type, version, caller, data) VALUES (0, 'host.started', 1, 'host', '{"version":"42.0.0"}')`),
  )
  const before = digestOf(logOf(home))
  const { code, error } = await home.json("ps")
  expect([code, error.message]).toEqual([8, expect.stringContaining("Install Drover 42.0.0")])
  expect(await home.cli("doctor")).toMatchObject({ code: 1, stdout: expect.stringContaining("42.0.0") })
  expect(digestOf(logOf(home))).toBe(before)
})

test("an undecodable event quarantines its session or disables its profile, and the rest is served", async () => {
  const home = new TestHome()
  const [spoilt, newer, sound] = [
    await finished(home, "echo 1"),
    await finished(home, "echo 2"),
    await finished(home, "echo 3"),
  ]
  const [revoked, untouched] = [await grant(home), await grant(home)]
  await home.ok("access", "profiles", "revoke", revoked.name)
  await home.ok("host", "stop")
  const sequences = new Map([
    [spoilt, spoil(home, "output.text", spoilt, "data = '{'")],
    [newer, spoil(home, "run.completed", newer, "version = 99")],
  ])
  spoil(home, "profile.revoked", `@${revoked.name}`, "data = '[]'")

  for (const [id, sequence] of sequences) {
    for (const { code, error } of [await home.json("sessions", "read", id), await home.json("send", id, "true")])
      expect([code, error.code, error.message]).toEqual([
        1,
        "session_quarantined",
        expect.stringContaining(`event ${sequence} `),
      ])
  }
  expect(await home.cli("resume", sound, "echo again", "--yolo")).toMatchObject({ code: 0, stdout: "again\n" })
  expect([await revoked.verdict("list"), await untouched.verdict("list")]).toEqual(["invalid_credential", "allowed"])
  expect((await home.ok("access", "profiles", "list")).profiles.map(({ state }) => state)).toEqual([
    "disabled",
    "active",
  ])
  expect((await home.events()).filter(({ type }) => type === "undecodable")).toHaveLength(3)
  expect(await home.cli("doctor")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`${sequences.get(spoilt)} (${spoilt})`),
  })

  await home.ok("projections", "rebuild")
  await home.ok("projections", "verify")
  const { sessions } = await home.ok("sessions", "list")
  expect(sessions.map(({ quarantinedAt }) => quarantinedAt)).toEqual([
    undefined,
    sequences.get(newer),
    sequences.get(spoilt),
  ])
  const renewed = stranger(home, revoked.name)
  await home.api("profiles-rotate", { name: revoked.name, verifier: renewed.verifier })
  expect(await renewed.verdict("list")).toBe("allowed")
})

test("a short text that cannot be decoded breaks no watch, and doctor names it", async () => {
  const home = new TestHome()
  await finished(home, "echo spoilt")
  await home.ok("host", "stop")
  const sequence = inLog(home, (db) => {
    const at = db.prepare("SELECT sequence FROM events WHERE type = 'output.text'").pluck().get()
    db.exec(`DROP TRIGGER texts_refuse_update; UPDATE texts SET body = '{"te' WHERE sequence = ${at}`)
    return at
  })
  expect((await home.events()).map(({ cursor }) => cursor.sequence)).toEqual(
    expect.arrayContaining([sequence, sequence + 1]),
  )
  expect(await home.cli("doctor")).toMatchObject({ code: 1, stdout: expect.stringContaining(`${sequence} (its text)`) })
})
