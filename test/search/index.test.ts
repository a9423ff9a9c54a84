import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import fc from "fast-check"
import { expect, onTestFinished, test } from "vitest"
import { documentId, sessionOf } from "../../src/projections/search/documents.ts"
import { purge } from "../../src/projections/search/erase.ts"
import { cacheLimits, TranscriptCache } from "../../src/projections/search/transcript-cache.ts"
import { foldedWords } from "../../src/projections/search/words.ts"
import { WrittenLog } from "./written-log.ts"

const newLog = () => {
  const log = new WrittenLog()
  onTestFinished(() => log.dispose())
  return log
}

const idsOf = ({ hits }) => hits.map(({ sessionId }) => sessionId)

test.each([
  ["call foo.bar(1) now", "foo.bar()", "bar.foo"],
  ["git push --force", "--force", "forced"],
  ["written in C++17", "c++", "C#"],
  ["plain C code", "C", "C++"],
  ["see src/a_b.ts:12", "src/a_b.ts", "src/a_c.ts"],
  ["this AND that", "AND", "OR"],
  ['say "hello there', '"hello', '"there hello"'],
  ["un café noir", "CAFE", "caf"],
  ["un cafe\u0301 noir", "café", "cafés"],
  ["die Straße", "strasse", "strase"],
  ["我们讨论了数据库迁移的方案", "迁移", "移迁"],
  ["データベースの移行をAPIで行う", "移行 api ベース", "ペース"],
  ["데이터베이스를 옮겼다", "데이터베이스", "베이터"],
  ["ship it 🚀", "🚀", "🎉"],
])("%s is found by %s and not by %s", (text, query, other) => {
  const log = newLog()
  log.say(log.create(), text)
  expect([query, other].map((words) => log.search(words).hits.length)).toEqual([1, 0])
})

const awkward = fc.constantFrom(
  ...'a b A é e\u0301 ß ss C ++ # 数 据 ー ｶﾞ ガ 한 Σ ς ½ 🚀 " * - : ( ) ^ AND NEAR \0'.split(" "),
)
const ascii = fc.constantFrom(...'a b B c ++ + # _ . " 1 NOT'.split(" "), " ", " ")
const anyText = fc.oneof(
  fc.string({ unit: fc.oneof(awkward, fc.constant(" "), fc.string({ unit: "binary", maxLength: 1 })), maxLength: 12 }),
  fc.string({ unit: ascii, maxLength: 12 }),
)

/** The rules of the manual, applied to every item in turn. */
const scan = (sessions, query) => {
  const parts = query.split('"')
  const typed = parts.flatMap((part, at) => (at % 2 === 1 && at < parts.length - 1 ? [part] : part.split(/\s/)))
  const terms = typed.map((part) => foldedWords(part).join(" ")).filter((term) => term !== "")
  const has = (item, term) => ` ${foldedWords(item).join(" ")} `.includes(` ${term} `)
  return sessions.filter(
    ({ items }) => terms.length > 0 && terms.every((term) => items.some((item) => has(item, term))),
  )
}

test("lexical search agrees with a naive scan, however the text was cut into pieces and batches", () => {
  const log = newLog()
  const pieces = fc.array(fc.record({ text: anyText, goesOn: fc.boolean(), isFed: fc.boolean() }), { maxLength: 8 })
  const sessions = fc.sample(pieces, { seed: 7, numRuns: 40 }).map((written) => {
    const [id, items] = [log.create(), []]
    for (const { text, goesOn, isFed } of written) {
      const before = goesOn && items.at(-1) ? items.pop() : ""
      log.say(id, text, before.length)
      items.push(before + text)
      if (isFed) log.catchUp()
    }
    return { id, items }
  })
  const slice = fc
    .tuple(fc.constantFrom(...sessions.flatMap(({ items }) => items)), fc.nat(6), fc.nat(12))
    .map(([item, start, length]) => item.slice(start, start + length))
  const part = fc.oneof(
    anyText,
    slice,
    slice.map((text) => `"${text}"`),
  )
  let found = 0
  fc.assert(
    fc.property(fc.array(part, { minLength: 1, maxLength: 2 }), (parts) => {
      const query = parts.join(" ")
      const findings = log.search(query)
      expect(idsOf(findings).sort()).toEqual(
        scan(sessions, query)
          .map(({ id }) => id)
          .sort(),
      )
      for (const { evidence } of findings.hits) expect(evidence.highlights.length).toBeGreaterThan(0)
      found += Math.sign(findings.hits.length)
    }),
    { seed: 7, numRuns: 300 },
  )
  expect(found).toBeGreaterThan(75)
})

test("words meet across items and phrases do not, and evidence names an item only if it holds them all", () => {
  const log = newLog()
  const [apart, together] = [log.create(), log.create()]
  for (const text of ["one red", "fox two"]) log.say(apart, text)
  log.say(together, `${"filler ".repeat(50)}a Red\nfox ran`)
  const [first, second] = log.search("red fox").hits
  expect([first.sessionId, second.sessionId]).toEqual([together, apart])
  expect(second.evidence.transcriptMatch).toBeUndefined()
  const { hits } = log.search('"red fox"')
  const [{ snippet, highlights, transcriptMatch }] = hits.map(({ evidence }) => evidence)
  expect([hits.length, snippet.slice(...highlights[0]), transcriptMatch.nodeId]).toEqual([1, "Red fox", "nd_1"])
})

test("a purge leaves nothing of an erased session in any file, before the index has read the erasure", () => {
  const log = newLog()
  const [kept, erased] = [log.create("kept"), log.create("qqsecrettitle")]
  for (let round = 0; round < 20; round += 1) {
    log.say(kept, `ordinary ${round}`)
    log.say(erased, `zzsecretword ${Array.from({ length: 500 }, (_, word) => `w${round}x${word}`).join(" ")}`)
    log.catchUp()
  }
  log.index.vectors.transcript.put(documentId(2, 1), new Float32Array(64).fill(1))
  const traces = ["secrettitle", "secretword", "\x7f".repeat(64)]
  const files = () =>
    readdirSync(log.folder)
      .filter((name) => name.startsWith("index"))
      .map((name) => join(log.folder, name))
  const left = () => traces.filter((trace) => files().some((file) => readFileSync(file).includes(trace)))
  log.index.db.pragma("wal_checkpoint(PASSIVE)")
  const bytesBefore = statSync(log.indexFile).size
  expect(left()).toEqual(traces)

  log.append("session.erased", erased, {})
  purge(log.index)
  expect(left()).toEqual([])
  expect(statSync(log.indexFile).size).toBeLessThan(bytesBefore / 2)
  expect([idsOf(log.search("ordinary")), idsOf(log.search("zzsecretword"))]).toEqual([[kept], []])
})

test("a session that is erased and imported again has only its new text", () => {
  const log = newLog()
  const id = log.create()
  log.say(id, "before")
  log.append("session.erased", id, {})
  log.say(log.create("", id), "after")
  expect([idsOf(log.search("before")), idsOf(log.search("after"))]).toEqual([[], [id]])
})

test("a vector is its own nearest among more than the candidates, unless it is refused or deleted", () => {
  const log = newLog()
  const random = fc.sample(fc.integer({ min: -99, max: 99 }), { seed: 3, numRuns: 64 * 1500, unbiased: true })
  const vectorAt = (id) => Float32Array.from(random.slice(64 * id, 64 * id + 64))
  const { transcript: vectors } = log.index.vectors
  log.index.db.transaction(() => {
    for (let id = 0; id < 1500; id += 1) vectors.put(id, vectorAt(id))
  })()
  const nearest = (id) => vectors.nearest(vectorAt(id), (other) => other !== 9)[0].id
  expect(nearest(9)).not.toBe(9)
  vectors.delete(10, 20)
  expect([5, 700, 1499].map(nearest)).toEqual([5, 700, 1499])
  expect(nearest(15)).not.toBe(15)
})

const cacheWith = (limits) => {
  const log = newLog()
  for (const id of [log.create(), log.create(), log.create()]) for (const text of "abcd") log.say(id, text)
  log.catchUp()
  const cache = new TranscriptCache(log.index, 32, { ...cacheLimits, ...limits })
  const claim = (sessionId, now = 0) => {
    const claimed = cache.claim(log.reach({ sessionId }), now)
    for (let id = cache.next(); id !== undefined; id = cache.next()) {
      log.index.vectors.transcript.put(id, new Float32Array(32))
      cache.done(id)
    }
    return claimed
  }
  return { cache, claim, cached: () => [...new Set(log.index.vectors.transcript.ids.map(sessionOf))].sort() }
}

test.each([
  [{}, 12, undefined],
  [{ sessionsPerQuery: 2 }, 8, "session_limit"],
  [{ itemsPerSession: 3 }, 9, "session_item_limit"],
  [{ items: 5 }, 5, "storage_limit"],
  [{ bytes: 240 }, 6, "storage_limit"],
  [{ queuedItems: 7 }, 7, "queue_limit"],
])("the transcript cache under %j admits %i items", (limits, admitted, limit) => {
  expect(cacheWith(limits).claim()).toMatchObject({ admitted, limit })
})

test("the transcript cache evicts the least recently used, expires the idle, and spares what is in use", () => {
  const { cache, claim, cached } = cacheWith({ items: 8 })
  for (const [now, id] of ["dr_1", "dr_2", "dr_1", "dr_3"].entries()) claim(id, now).release()
  expect(cached()).toEqual([1, 3])
  const [first] = [claim("dr_1"), claim("dr_3")]
  expect(claim("dr_2")).toMatchObject({ admitted: 0, total: 4, limit: "storage_limit" })
  first.release()
  cache.expire(cacheLimits.expiryMs)
  expect(cached()).toEqual([1, 3])
  cache.expire(cacheLimits.expiryMs + 1)
  expect(cached()).toEqual([3])
})
