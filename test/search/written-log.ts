import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { openLog } from "../../src/eventlog/database.ts"
import { answer, reachOf } from "../../src/host/features/search/answer.ts"
import { feed } from "../../src/projections/search/feed.ts"
import { openLogSource } from "../../src/projections/search/log-source.ts"
import { SearchIndex } from "../../src/projections/search/search-index.ts"

const setup = {
  agent: "shell",
  runner: "shell",
  runtime: "local",
  authorization: "yolo",
  steering: false,
  titled: true,
}
const place = { projectPath: "/", checkoutPath: "/", workspace: { path: "/" } }

/** A real log and its index, without a host, for tests that need thousands of events or ones that no command appends. */
export class WrittenLog {
  folder = mkdtempSync(join(tmpdir(), "drover-search-"))
  db = openLog(join(this.folder, "log.db"))
  source = openLogSource(this.db.name)
  indexFile = join(this.folder, "index.db")
  index = SearchIndex.open(this.indexFile, this.source)
  #orders = new Map()

  constructor() {
    this.db.pragma("synchronous = OFF")
    this.append("host.started", null, { hostInstanceId: "host_a.1", version: "0.1.0" })
  }

  append(type, sessionId, data, text = undefined) {
    const sequence = this.source.head() + 1
    const row = [sequence, sequence, type, sessionId, text ? sequence : null, JSON.stringify(data)]
    this.db.prepare("INSERT INTO events VALUES (?, ?, ?, 1, 'owner', ?, NULL, ?, ?)").run(row)
    if (text) this.db.prepare("INSERT INTO texts VALUES (?, ?)").run(sequence, JSON.stringify(text))
  }

  create(title = "", id = `dr_${this.#orders.size + 1}`) {
    this.#orders.set(id, 0)
    const lists = { bindings: [], requiredVariables: [], ancestors: [] }
    this.append("session.created", id, { ...setup, ...place, ...lists }, { title })
    return id
  }

  /** Begins an item, or with an offset goes on with the last. */
  say(id, text, offset = 0, kind = "assistant_message") {
    const createdOrder = this.#orders.get(id) + (offset === 0 ? 1 : 0)
    this.#orders.set(id, createdOrder)
    this.append("output.text", id, { nodeId: `nd_${createdOrder}`, createdOrder, kind, offset }, { text })
  }

  catchUp() {
    while (!feed(this.index, this.source.head()));
  }

  reach(filter = {}, corpus = "transcript") {
    const everything = { scope: { kind: "all" }, includeArchived: true }
    return reachOf(this.index, { corpus, filter: { ...everything, ...filter }, mayReadTranscripts: true })
  }

  search(text, { filter, corpus, ...question } = {}) {
    this.catchUp()
    const lexical = { text, mode: "lexical", through: 0, count: 1000, ...question }
    return answer(this.index, lexical, this.reach(filter, corpus), { readiness: {}, neighbours: [] })
  }

  dispose() {
    for (const db of [this.index.db, this.db]) db.close()
    rmSync(this.folder, { recursive: true })
  }
}
