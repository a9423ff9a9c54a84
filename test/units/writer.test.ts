import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { expect, test } from "vitest"
import { refusal } from "../../src/domain/refusal.ts"
import { LogDatabase } from "../../src/eventlog/database.ts"
import { EventLog } from "../../src/eventlog/event-log.ts"
import { Writer } from "../../src/eventlog/writer.ts"
import { TestHome } from "../support/home.ts"

/** Commits some jobs as one batch. It gives how each ended, the titles that are in the log, and a cell's value. */
const inOneBatch = (...jobs) => {
  const database = LogDatabase.layer(join(new TestHome().root, "log.db"))
  const layer = EventLog.layer.pipe(Layer.provideMerge(Writer.layer), Layer.provideMerge(database))
  return Effect.gen(function* () {
    const [writer, log, db] = yield* Effect.all([Writer, EventLog, LogDatabase])
    const cell = writer.cell("unset")
    const append = (event) =>
      log.append([{ sequence: log.nextSequence(), timestamp: 0, caller: "owner", sessionId: "dr_1", ...event }])
    const rename = (title) => append({ type: "session.renamed", data: {}, text: { title } })
    const endOf = (job) =>
      Effect.match(
        writer.transact(() => job({ append, rename, cell })),
        { onSuccess: () => "done", onFailure: ({ message }) => message },
      )
    const ends = yield* Effect.forEach(jobs, endOf, { concurrency: "unbounded" })
    const titles = db.prepare("SELECT body ->> 'title' FROM texts ORDER BY sequence").pluck().all()
    return { ends, titles, head: log.head(), cell: cell.get() }
  }).pipe(Effect.provide(layer), Effect.runPromise)
}

const refuse = () => {
  throw refusal("turn_idle", "refused")
}

test("a refusal after a write takes that write back, and no other job's", async () => {
  expect(
    await inOneBatch(
      ({ rename }) => rename("before"),
      ({ rename }) => [rename("refused"), refuse()],
      ({ cell }) => [cell.set("refused"), refuse()],
      refuse,
      ({ rename }) => rename("after"),
    ),
  ).toEqual({
    ends: ["done", "refused", "refused", "refused", "done"],
    titles: ["before", "after"],
    head: 2,
    cell: "unset",
  })
})

test("an event that breaks its declaration is not appended", async () => {
  expect(
    await inOneBatch(
      ({ append }) => append({ type: "session.thinking_changed", data: { thinking: "very" } }),
      ({ rename }) => rename(7),
      ({ rename }) => rename("valid"),
    ),
  ).toMatchObject({
    ends: [expect.stringContaining("data.thinking"), expect.stringContaining("text.title"), "done"],
    titles: ["valid"],
  })
})
