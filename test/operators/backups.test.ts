import { copyFileSync, readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import Sqlite from "better-sqlite3"
import { expect, test } from "vitest"
import { using } from "../../src/eventlog/backup.ts"
import { grant, ownerOf, saying } from "../access/profiles.ts"
import { TestHome } from "../support/home.ts"
import { digestOf, finished, inLog, logOf } from "./log-file.ts"

const resumeFrom = (home, { hostInstanceId, sequence }) =>
  home.json("watch", "--after-host", hostInstanceId, "--after-sequence", sequence, "--no-follow")

test("a backup taken under load restores in another home, attachments included", async () => {
  const [home, other] = [new TestHome(), new TestHome()]
  home.write("notes.txt", "attached words")
  const id = await finished(home, "echo kept", "--attach", "notes.txt")
  const file = join(home.root, "copy")
  const backup = home.start("host", "backup", file, "--json")
  for (let n = 0; backup.code === undefined; n += 1) await home.api("rename", { sessionId: id, title: `title ${n}` })
  const { headSequence } = backup.outcome
  expect(statSync(file).mode & 0o777).toBe(0o600)
  expect((await home.json("host", "backup", file)).error.code).toBe("destination_exists")

  await other.ok("host", "restore", file)
  expect((await other.events()).slice(0, -1)).toEqual((await home.events()).slice(0, headSequence))
  const [{ sha256 }] = (await other.ok("sessions", "items", id)).items[0].attachments
  expect(readFileSync(join(other.path, "attachments", sha256), "utf8")).toBe("attached words")
  await other.ok("projections", "verify")
  const settings = (db) => ["journal_mode", "auto_vacuum"].map((name) => db.pragma(name, { simple: true }))
  expect(inLog(other, settings)).toEqual(inLog(home, settings))
})

test("a restore keeps what it replaces, runs nothing again, disables profiles and outdates later cursors", async () => {
  const home = new TestHome()
  const id = await home.launch("shell", "echo first >> ran; read line", "--yolo")
  await home.ok("sessions", "authorization", "set", id, "yolo")
  const { run_id } = await home.ok("send", id, "echo second >> ran", "--queue")
  const profile = await grant(home, {}, "tool")
  const early = (await home.ok("sessions", "list")).cursor
  await home.ok("host", "backup", "copy")
  await home.ok("send", id, "go", "--steer")
  await home.wait(run_id)
  await home.ok("access", "profiles", "revoke", "tool")
  const late = (await home.ok("sessions", "list")).cursor

  const refused = await home.json("host", "restore", "copy")
  expect([refused.code, refused.error.message]).toEqual([6, expect.stringContaining("drover host stop")])
  await home.crash()
  const ofLaterHost = (await home.ok("sessions", "list")).cursor
  await home.crash()
  const { replaced } = await home.ok("host", "restore", "copy")
  const kept = using(new Sqlite(join(replaced, "log.db")), (db) =>
    db.prepare("SELECT max(sequence) FROM events").pluck().get(),
  )
  expect(kept).toBe(ofLaterHost.sequence)

  expect(await home.ok("sessions", "status", id)).toMatchObject({
    state: "idle",
    queueState: "paused",
    pendingFollowUpCount: 1,
  })
  expect(readFileSync(join(home.work, "ran"), "utf8")).toBe("first\nsecond\n")
  expect(await profile.verdict("list")).toBe("invalid_credential")
  await home.ok("access", "profiles", "rotate", "tool", "--credential-store")
  await home.ok("host", "stop")
  await home.ok("ps", "--profile", "tool")

  for (let n = 0; n < ofLaterHost.sequence; n += 1) await home.api("rename", { sessionId: id, title: `title ${n}` })
  for (const cursor of [late, ofLaterHost]) {
    const { code, records } = await resumeFrom(home, cursor)
    expect([code, records.at(-1)]).toMatchObject([9, { kind: "resync-required", reason: "cursor-ahead" }])
  }
  expect((await resumeFrom(home, early)).events).toEqual((await home.events()).slice(early.sequence))
})

test("a restore also pauses a queue that had no active run", async () => {
  const home = new TestHome()
  home.define("keyed", { runner: "shell", env: ["TOKEN"] })
  const { sessionId } = await home.ok("sessions", "create", ".", "--agent", "keyed")
  await (await grant(home)).ok("message", { sessionId, ...saying("true") })
  await home.ok("host", "backup", "copy")
  await home.ok("host", "stop")
  await home.ok("host", "restore", "copy")
  await home.ok("host", "start")
  expect(await ownerOf(home).ok("status", { sessionId })).toMatchObject({
    queueState: "paused",
    pendingFollowUpCount: 1,
  })
})

test("a file that is not a sound backup is refused by name, and the log stays", async () => {
  const home = new TestHome()
  home.write("notes.txt", "attached words")
  await finished(home, "true", "--attach", "notes.txt")
  const good = readFileSync((await home.ok("host", "backup", "copy")).file)
  await home.ok("host", "stop")
  const edited = (name, sql) => {
    using(new Sqlite(home.write(name, good)), (db) => db.exec(sql))
    return name
  }
  copyFileSync(logOf(home), join(home.work, "bare-log"))
  const cases = [
    [2, "absent"],
    [2, "notes.txt"],
    [2, "bare-log"],
    [2, home.write("empty", "")],
    [2, home.write("cut", good.subarray(0, good.length / 2))],
    [2, home.write("overwritten", Buffer.from(good).fill(0xff, 3 * 4096, 6 * 4096))],
    [2, edited("wrong-attachment", "UPDATE backup_files SET content = x'00'")],
    [8, edited("newer", "PRAGMA user_version = 99")],
  ]
  const before = digestOf(logOf(home))
  for (const [code, file] of cases) {
    const result = await home.json("host", "restore", file)
    expect.soft([result.code, result.error.message]).toEqual([code, expect.stringContaining(file)])
    expect.soft(result.error.message).toContain(home.work)
  }
  expect(digestOf(logOf(home))).toBe(before)
  expect(readdirSync(home.path).filter((name) => name.startsWith("replaced"))).toEqual([])
  expect((await home.json("host", "backup", logOf(home), "--overwrite")).code).toBe(2)
  await home.ok("host", "backup", `${logOf(home)}.bak`)
})
