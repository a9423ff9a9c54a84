import assert from "node:assert/strict"
import { cpSync, existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import manifest from "../../package.json" with { type: "json" }
import buildPrograms from "../support/build-programs.ts"
import { RepositoryHome } from "../workers/repository.ts"
import { live } from "./scenario.ts"
import { fixtures, ThawedHome } from "./thawed-home.ts"

// Freezes a home as this version writes it, with what users see of it.

const folder = join(fixtures, manifest.version)
assert(!existsSync(folder), `${folder} exists, and a frozen home never changes.`)

const using = async (home, use) => {
  try {
    return await use(home)
  } finally {
    await home.dispose()
  }
}
const byHand = { cleanUp: () => {} }

const freeze = async (home) => {
  const requests = await live(home)
  await home.ok("host", "stop")
  for (const name of ["log.db", "attachments", "agents", "config.json"])
    cpSync(join(home.path, name), join(folder, "home", name), { recursive: true })
  return requests
}

const requestsAbout = ({ sessionId }) => [
  ...["read", "turns", "items", "requests-list", "export-list", "usage"].map((name) => [name, { sessionId }]),
  ["queue-list", { sessionId, includeBodies: true }],
  ["export", { sessionId, format: "jsonl", includeQueueBodies: true }],
]

/** The head of the log moves with every start of a host. */
const withoutHead = ({ outcome, manifest, ...line }) => ({
  ...line,
  outcome: outcome && { ...outcome, cursor: undefined },
  manifest: manifest && { ...manifest, sequence: undefined },
})

const look = async (home, repeated) => {
  await home.ok("host", "start")
  const [{ outcome: listed }] = await home.answer(["list"])
  const [{ outcome: delegated }] = await home.answer(["delegations-list"])
  const requests = [
    ...repeated,
    ["list"],
    ["ps", { all: true }],
    ["usage", { by: "day" }],
    ["profiles-list"],
    ["delegations-list"],
    ...delegated.delegations.map(({ delegationId }) => ["delegations-read", { delegationId }]),
    ...listed.sessions.flatMap(requestsAbout),
    ["search", { query: "migration 迁移", fullTranscript: true, requireFresh: true }],
  ]
  const views = []
  for (const request of requests) views.push({ request, answer: (await home.answer(request)).map(withoutHead) })
  for (const { request, answer } of views) assert.equal(answer.at(-1).error, undefined, request[0])
  // The last event is this host's start.
  return { events: (await home.events()).slice(0, -1), views }
}

await buildPrograms()
const repeated = await using(new RepositoryHome({ ...byHand, config: { semantic: { enabled: false } } }), freeze)
const seen = await using(new ThawedHome(manifest.version, byHand), (home) => look(home, repeated))
for (const [name, records] of Object.entries(seen))
  writeFileSync(join(folder, `${name}.jsonl`), records.map((record) => `${JSON.stringify(record)}\n`).join(""))
