import { once } from "node:events"
import { appendFileSync, readdirSync, readFileSync } from "node:fs"
import { createServer } from "node:http"
import { getPriority } from "node:os"
import { join } from "node:path"
import Sqlite from "better-sqlite3"
import { expect, onTestFinished, test } from "vitest"
import { using } from "../../src/eventlog/backup.ts"
import { cacheLimits } from "../../src/projections/search/transcript-cache.ts"
import { grant, ownerOf, projects } from "../access/profiles.ts"
import { repository } from "../support/build-programs.ts"
import { script, TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { childrenOf, converse, found, idsOf, indexerOf } from "./searching.ts"

const homeWith = async (variables, config = undefined) => {
  const home = new TestHome({ config })
  Object.assign(home.env, variables)
  await home.ok("host", "start")
  return home
}

const cache = join(repository, "node_modules/.cache/models")

const homeWithModel = () => {
  const passedOn = Object.entries(process.env).filter(([name]) => /^(HF_|NODE_EXTRA_CA_CERTS$)/.test(name))
  return homeWith({ ...Object.fromEntries(passedOn), HF_HUB_CACHE: cache })
}

test("the real model finds sessions and items by meaning, within the caller's authority", async () => {
  const home = await homeWithModel()
  const owner = ownerOf(home)
  const say = (text, title, settings) => converse(home, "shell", `echo ${text}`, { title, ...settings })
  const pets = await say("The kitten sleeps on the sofa all day", "one")
  const data = await say("We will move customer records from MySQL to Postgres", "two")
  const elsewhere = home.folder("elsewhere")
  await say("Sign-in fails once the password has expired", "three", { directory: elsewhere })

  const hybrid = await home.ok("search", "database migration decision", "--require-fresh", "--all")
  expect(hybrid.semanticReadiness).toMatchObject({ status: "ready", total: 9, embedded: 9 })
  expect(hybrid.degradation).toBeUndefined()
  expect(hybrid.sessions[0]).toMatchObject({ sessionId: data, discoveryEvidence: { matchKind: "semantic" } })
  expect(hybrid.sessions[0].discoveryEvidence.snippet).toContain("Postgres")
  const fresh = { mode: "hybrid", requireFresh: true }
  expect(await found(home, '"database migration"', fresh)).toEqual([])

  const meaning = { query: "napping cat", mode: "semantic", requireFresh: true }
  const items = await owner.ok("search", { ...meaning, fullTranscript: true })
  expect([idsOf(items)[0], items.semanticReadiness.embedded]).toEqual([pets, 6])
  expect(items.sessions[0].discoveryEvidence.transcriptMatch.runId).toBe(pets)

  const scoped = await (await grant(home, { scope: projects(elsewhere) })).ok("search", meaning)
  expect([idsOf(scoped), scoped.semanticReadiness.total]).toEqual([[], 3])
  const titlesOnly = await (await grant(home, { capabilities: ["sessions:discover"] })).ok("search", meaning)
  expect([idsOf(titlesOnly), titlesOnly.semanticReadiness.total]).toEqual([[], 3])

  const indexer = await indexerOf(home)
  const [first] = childrenOf(indexer, "drover-embedder")
  expect(getPriority(first)).toBeGreaterThan(0)
  process.kill(first, "SIGKILL")
  expect(idsOf(await owner.ok("search", meaning))[0]).toBe(pets)

  // The same model with a field added that ONNX ignores, so that its weights count as others.
  const snapshots = join(cache, "models--Xenova--all-MiniLM-L6-v2/snapshots")
  const folder = join(home.root, "model")
  for (const file of ["tokenizer.json", "tokenizer_config.json", "onnx/model_quantized.onnx"])
    home.write(join(folder, file), readFileSync(join(snapshots, readdirSync(snapshots)[0], file)))
  appendFileSync(join(folder, "onnx/model_quantized.onnx"), Buffer.from([0x32, 1, 0x78]))
  home.configure({ semantic: { model: folder, idleSeconds: 1 } })
  const changed = await owner.ok("search", meaning)
  expect([idsOf(changed)[0], changed.semanticReadiness.model]).toEqual([pets, folder])
  const index = new Sqlite(join(home.path, "search/index.db"), { readonly: true })
  expect(using(index, (db) => db.prepare("SELECT count(*) FROM transcript_vectors").pluck().get())).toBe(0)
  await eventually(() => childrenOf(indexer, "drover-embedder").length === 0)
})

test("a session past the vector cache's limit is searched by words, and the answer says so", async () => {
  const home = await homeWithModel()
  const replies = Array.from({ length: cacheLimits.itemsPerSession }, (_, at) => ({ say: "lorem", messageId: `${at}` }))
  const id = await converse(home, home.puppet(), script(...replies), { title: "long" })
  await found(home, "lorem", { mode: "hybrid", requireFresh: true })

  const outcome = await ownerOf(home).ok("search", { query: "lorem", mode: "hybrid", fullTranscript: true })
  expect(idsOf(outcome)).toEqual([id])
  expect(outcome).toMatchObject({
    semanticReadiness: { status: "partial", total: cacheLimits.itemsPerSession + 1 },
    degradation: { from: "hybrid", to: "lexical", reason: "semantic_partial_coverage" },
    discoveryWindow: { truncated: true },
  })
})

/** A hub on loopback that refuses, or that lists a model and stalls halfway through its first file. */
const scriptedHub = async () => {
  const hub = { requests: 0, isUp: false }
  const files = ["tokenizer.json", "tokenizer_config.json", "model.onnx"]
  const server = createServer(({ url }, response) => {
    hub.requests += 1
    if (!hub.isUp) return response.destroy()
    if (url.includes("/resolve/")) return response.write(Buffer.alloc(1024))
    const listing = files.map((path) => ({ type: "file", path, size: 2048, oid: "ab" }))
    return response.end(JSON.stringify(url.includes("/tree/") ? listing : { sha: "cd" }))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => server.close().closeAllConnections())
  return Object.assign(hub, { url: `http://127.0.0.1:${server.address().port}` })
}

test("without the model, hybrid answers lexically and says why, and a download shows its progress", async () => {
  const hub = await scriptedHub()
  const home = await homeWith({ HF_ENDPOINT: hub.url })
  const id = await converse(home, "shell", "echo offline")
  expect([await found(home, "offline"), hub.requests]).toEqual([[id], 0])

  const outcome = await home.ok("search", "offline", "--timeout-ms", 60_000)
  expect([idsOf(outcome), outcome.degradation.reason]).toEqual([[id], "semantic_unavailable"])
  expect((await home.cli("search", "offline")).stderr).toMatch(/by words alone.*could not be downloaded: fetch failed/)

  hub.isUp = true
  const waiting = home.start("search", "offline", "--require-fresh")
  await waiting.until(({ stderr }) => /Downloading the model .* of 6 KiB/.test(stderr))
  await waiting.kill()
  const meanwhile = await ownerOf(home).ok("search", { query: "offline" })
  expect([idsOf(meanwhile), meanwhile.degradation.reason]).toEqual([[id], "semantic_not_ready"])
  expect((await home.json("search", "offline", "--require-fresh", "--timeout-ms", 10)).code).toBe(7)

  const indexer = await indexerOf(home)
  const family = [indexer, ...childrenOf(indexer, "drover-embedder")]
  expect(family).toHaveLength(2)
  await home.crash()
  await eventually(() => !family.some(isAlive))
})
