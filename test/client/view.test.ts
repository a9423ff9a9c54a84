import { join } from "node:path"
import * as Effect from "effect/Effect"
import { build } from "esbuild"
import { expect, test } from "vitest"
import { owner } from "../../src/domain/authority.ts"
import { itemsOf, lastOrderOf } from "../../src/domain/view/index.ts"
import { emptyTranscript, transcriptAfter, transcriptWith } from "../../src/domain/view/transcript.ts"
import { get, put, valuesOf } from "../../src/domain/view/tree.ts"
import { perform } from "../../src/host/api/perform.ts"
import { live } from "../frozen/scenario.ts"
import { Chance } from "../simulation/chance.ts"
import { simulate } from "../simulation/world.ts"
import { repository } from "../support/build-programs.ts"
import { RepositoryHome } from "../workers/repository.ts"
import { Answers } from "./fold-checks.ts"

const SEEDS = Number(process.env.VIEW_SEEDS ?? 5)

test("from any cut of a simulated home, the fold equals the queries", async () => {
  let compared = 0
  for (let seed = 1; seed <= SEEDS; seed += 1) {
    let world
    const run = (effect) => new Promise((resolve) => world.host.run(effect, ({ value }) => resolve(value)))
    const ask = async (name, input) => {
      const outcome = await run(perform(name, input, owner, ""))
      return outcome && JSON.parse(JSON.stringify(outcome))
    }
    const answers = new Answers(ask, new Chance(seed))
    await simulate(seed, {
      afterStep: (current) => {
        world = current
        // Nothing waits for these, so commands and crashes fall between them.
        if (answers.chance.happens(0.2)) answers.look()
      },
      atRest: async () => {
        await answers.look({ everywhere: true })
        const parts = []
        const replay = perform("watch", { afterSequence: 0, follow: false }, owner, "")
        await run(Effect.flatMap(replay, (lines) => lines((part) => Effect.sync(() => parts.push(Buffer.from(part))))))
        const records = JSON.parse(`[${String(Buffer.concat(parts)).trim().split("\n")}]`)
        answers.check(records.filter(({ kind }) => kind === "event"))
      },
    })
    compared += answers.compared
  }
  expect(compared).toBeGreaterThan(100 * SEEDS)
})

test("the fold equals the queries through a real life with every type of event", async () => {
  const home = new RepositoryHome({ config: { semantic: { enabled: false } } })
  const ask = async (name, input) => (await home.api(name, input).catch(() => undefined))?.outcome
  const answers = new Answers(ask, new Chance(1))
  let looking = Promise.resolve()
  // A look after each command of the scenario cuts its life at every step.
  for (const method of ["cli", "call"].filter((name) => name in home)) {
    const original = home[method].bind(home)
    home[method] = async (...args) => {
      const result = await original(...args)
      looking = looking.then(() => answers.look())
      return result
    }
  }
  await live(home)
  await home.ok("host", "start")
  await looking
  await answers.look({ everywhere: true })
  answers.check(await home.events())
  expect(answers.compared).toBeGreaterThan(200)
})

const piece = (order, offset, text) => ({
  type: "output.text",
  timestamp: 1,
  data: { nodeId: `nd_${order}`, createdOrder: order, kind: "assistant_message", offset, text },
})
const delta = (order, offset, text) => ({ itemId: `nd_${order}`, itemKind: "assistant_message", offset, text })

test("deltas that are early, late or lost never show wrong text, and never take any back", () => {
  for (let seed = 1; seed <= 100; seed += 1) {
    const chance = new Chance(seed)
    const truths = ["abcdefghijklmnop", "ABCDEFGHIJ", "0123456789"]
    const cutUp = (make, longest) =>
      truths.flatMap((text, index) => {
        const parts = []
        for (let at = 0; at < text.length; at += parts.at(-1).size) {
          const size = 1 + chance.below(longest)
          parts.push({ size, record: make(index + 1, at, text.slice(at, at + size)) })
        }
        return parts.map(({ record }) => record)
      })
    const pieces = cutUp(piece, 8)
    const deltas = cutUp(delta, 3).filter(() => chance.happens(0.9))
    let transcript = emptyTranscript(0, 0)
    let shown = new Map()
    while (pieces.length + deltas.length > 0) {
      const takesDelta = pieces.length === 0 || (deltas.length > 0 && chance.happens(0.7))
      transcript = takesDelta ? transcriptWith(transcript, deltas.shift()) : transcriptAfter(transcript, pieces.shift())
      const now = new Map(itemsOf(transcript).map(({ nodeId, text }) => [nodeId, text]))
      expect(now.size, `seed ${seed}`).toBe(lastOrderOf(transcript))
      for (const [id, text] of now) expect(truths[id.slice(3) - 1].startsWith(text), `seed ${seed}`).toBe(true)
      for (const [id, text] of shown) expect(now.get(id).startsWith(text), `seed ${seed}`).toBe(true)
      shown = now
    }
    expect([[...shown.values()], transcript.tails]).toEqual([truths, []])
  }
})

test("streamed text shows before it is stored, and goes if its run ends without it", () => {
  const streaming = transcriptWith(transcriptAfter(emptyTranscript(0, 0), piece(1, 0, "kept")), delta(1, 4, " lost"))
  const both = transcriptWith(streaming, delta(2, 0, "new"))
  expect(itemsOf(both).map(({ createdOrder, text }) => [createdOrder, text])).toEqual([
    [1, "kept lost"],
    [2, "new"],
  ])
  expect(itemsOf(transcriptAfter(both, { type: "run.failed", data: {} })).map(({ text }) => text)).toEqual(["kept"])
})

test("a change to a long transcript makes only a few new objects", () => {
  const objectsOf = (value, found = new Set()) => {
    if (typeof value === "object" && value !== null)
      for (const part of Object.values(found.add(value) && value)) objectsOf(part, found)
    return found
  }
  let transcript = emptyTranscript(0, 0)
  for (let order = 1; order <= 5000; order += 1) transcript = transcriptAfter(transcript, piece(order, 0, "x"))
  const old = objectsOf(transcript)
  for (const event of [piece(5001, 0, "x"), piece(2500, 1, "y")])
    expect([...objectsOf(transcriptAfter(transcript, event))].filter((made) => !old.has(made)).length).toBeLessThan(100)
})

test("the tree is a sorted map", () => {
  const chance = new Chance(1)
  const model = new Map()
  let tree
  for (let step = 0; step < 2000; step += 1) {
    const key = chance.below(500)
    tree = put(tree, key, step)
    model.set(key, step)
    const from = chance.below(500)
    expect(get(tree, from)).toBe(model.get(from))
    const range = Array.from({ length: 20 }, (_, at) => model.get(from + at)).filter((value) => value !== undefined)
    expect(valuesOf(tree, from, from + 19)).toEqual(range)
  }
})

test("the view bundles for a browser without any package", async () => {
  const { metafile } = await build({
    entryPoints: ["src/domain/view/index.ts", "src/cli/client/library/views.ts"].map((file) => join(repository, file)),
    outdir: "unused",
    bundle: true,
    platform: "browser",
    write: false,
    metafile: true,
  })
  expect(Object.keys(metafile.inputs).filter((path) => path.includes("node_modules"))).toEqual([])
})
