import { expect, test } from "vitest"
import { HistoryHome, recordedKinds } from "./history-home.ts"

/** Adds a message with its parts, a second after the latest. */
const addMessage = (db, name, message, ...parts) => {
  const { id, at } = db.prepare("SELECT session_id AS id, max(time_created) + 1000 AS at FROM message").get()
  db.prepare("INSERT INTO message VALUES (?, ?, ?, ?, ?)").run(name, id, at, at, JSON.stringify(message))
  for (const [index, part] of parts.entries())
    db.prepare("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)").run(name + index, name, id, at, at, JSON.stringify(part))
}

const text = (words, time = { end: 1 }) => ({ type: "text", text: words, time })
const [user, reply] = [{ role: "user" }, { role: "assistant", time: { completed: 1 } }]

test.each(["open", "closed"])("a database that is %s is imported once, and stays as it is", async (state) => {
  const home = new HistoryHome()
  const db = home.keepDatabase()
  db.exec("UPDATE session SET title = 'Named'")
  const firstAt = db.prepare("SELECT min(time_created) FROM message").pluck().get()
  if (state === "closed") db.close()
  const before = home.userFiles()
  const { id, transcript, skipped } = await home.importOne("opencode")
  expect([transcript.map(([kind]) => kind), skipped]).toEqual([recordedKinds, []])
  expect([transcript[7][1], transcript[14][1]]).toEqual(["Follow script-2-please", "A short summary."])
  expect((await home.ok("sessions", "items", id)).items[0].timestampMs).toBe(firstAt)
  expect(await home.listed()).toMatchObject([{ agent: "opencode", projectPath: "/scratch/work", title: "Named" }])
  expect(await home.importFrom("opencode", db.name)).toMatchObject({ sessionsUnchanged: 1, itemsAdded: 0 })
  expect(home.userFiles()).toEqual(before)
})

test("a reply is held back while it is written", async () => {
  const home = new HistoryHome()
  const db = home.keepDatabase()
  addMessage(db, "a", user, text("Go on"))
  addMessage(db, "b", { role: "assistant" }, text("Whole."), text("Ha", {}))
  addMessage(db, "c", user, text("A steer"))
  const { id, itemsAdded } = await home.importOne("opencode")
  expect(itemsAdded).toBe(recordedKinds.length + 2)

  db.prepare("UPDATE part SET data = ? WHERE id = 'b1'").run(JSON.stringify(text("Half, then whole.")))
  db.prepare("UPDATE message SET data = ? WHERE id = 'b'").run(JSON.stringify(reply))
  await home.importFrom("opencode")
  expect((await home.transcript(id)).slice(recordedKinds.length).map(([, words]) => words)).toEqual([
    "Go on",
    "Whole.",
    "Half, then whole.",
    "A steer",
  ])
})

test("what follows an undo is not missed", async () => {
  const home = new HistoryHome()
  const db = home.keepDatabase()
  addMessage(db, "a", user, text("One way"))
  const { id } = await home.importOne("opencode")
  addMessage(db, "b", user, text("Another way"))
  db.exec("DELETE FROM message WHERE id = 'a'")
  expect(await home.importFrom("opencode")).toMatchObject({ itemsAdded: 1 })
  expect((await home.transcript(id)).slice(-2).map(([, words]) => words)).toEqual(["One way", "Another way"])
})

test("a session that came by way of an export gets only what is new", async () => {
  const [home, other] = [new HistoryHome(), new HistoryHome()]
  const db = home.keepDatabase()
  const { id } = await home.importOne("opencode")
  await other.ok("import", home.write("moved.jsonl", (await home.cli("sessions", "export", id, "--jsonl")).stdout))
  addMessage(db, "a", user, text("Go on"))
  expect(await other.importFrom("opencode", db.name)).toMatchObject({ sessionsExtended: 1, itemsAdded: 1 })
  expect(await other.importFrom("opencode", db.name)).toMatchObject({ itemsAdded: 0 })
})

test("rows that cannot be read are reported by id, and a missing or foreign file is an error", async () => {
  const home = new HistoryHome()
  expect(await home.json("import", "--from", "opencode")).toMatchObject({ code: 5 })
  const foreign = await home.json("import", "--from", "opencode", home.write("notes.db", "Some notes. ".repeat(100)))
  expect(foreign).toMatchObject({ code: 2, error: { message: expect.stringContaining("notes.db") } })

  const db = home.keepDatabase()
  addMessage(db, "a", null, text("Lost"))
  addMessage(db, "b", reply, [], { type: "novel" }, text(7), text("Kept."))
  const { transcript, skipped } = await home.importOne("opencode")
  expect(transcript.slice(recordedKinds.length)).toEqual([["assistant_message", "Kept."]])
  expect(skipped).toEqual(
    [/Message a /, /Part b0/, /Part b1.*"novel"/, /Part b2.*shape/].map((reason) => ({
      file: db.name,
      reason: expect.stringMatching(reason),
    })),
  )
})
