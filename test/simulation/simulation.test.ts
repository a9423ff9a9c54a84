import { expect, test } from "vitest"
import { eventDeclarations } from "../../src/domain/events/index.ts"
import { simulate } from "./world.ts"

const FEWEST_SEEDS = 16
const MOST_SEEDS = 100

test("the invariants hold through crashes, dead keepers, lost messages, full disks and rebuilds", async () => {
  // A simulation that never gets somewhere proves nothing about it.
  const unreached = new Set(
    Object.keys(eventDeclarations).filter((type) => /^(input|queue|run|request|delegation)\./.test(type)),
  )
  for (let seed = 1; seed <= FEWEST_SEEDS || (unreached.size > 0 && seed <= MOST_SEEDS); seed += 1)
    for (const { type } of await simulate(seed)) unreached.delete(type)
  expect([...unreached]).toEqual([])
}, 300_000)

test("a seed replays exactly", async () => {
  const trace = async () =>
    (await simulate(7)).map(({ type, sessionId, runId, timestamp }) => [type, sessionId, runId, timestamp])
  expect(await trace()).toEqual(await trace())
})
