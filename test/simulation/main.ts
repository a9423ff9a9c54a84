import { parseArgs } from "node:util"
import manifest from "../../package.json" with { type: "json" }

// Runs many seeds of the simulation, and stops at the first that fails.

const { values } = parseArgs({
  options: { first: { type: "string", default: "1" }, seeds: { type: "string", default: "10000" } },
})
Object.assign(globalThis, {
  DROVER_VERSION: manifest.version,
  DROVER_PROTOCOL_REVISION: manifest.drover.protocolRevision,
})
const { simulate } = await import("./world.ts")

const [first, count] = [Number(values.first), Number(values.seeds)]
let events = 0
for (let done = 1; done <= count; done += 1) {
  events += (await simulate(first + done - 1)).length
  if (done % 100 === 0 || done === count) console.log(`${done} seeds passed, with ${events} events`)
}
