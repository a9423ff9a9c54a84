import { expect, test } from "vitest"
import { eventDeclarations } from "../../src/domain/events/index.ts"
import { simulate } from "./world.ts"

test("the invariants hold through crashes, lost replies, full disks and rebuilds", async () => {
  const reached = new Set()
  for (let seed = 1; seed <= 16; seed += 1) for (const { type } of await simulate(seed)) reached.add(type)
  // A simulation that never gets somewhere proves nothing about it.
  const wanted = Object.keys(eventDeclarations).filter((type) => /^(input|queue|run|request|delegation)\./.test(type))
  expect(wanted.filter((type) => !reached.has(type))).toEqual([])
})

test("a seed replays exactly", async () => {
  const trace = async () =>
    (await simulate(7)).map(({ type, sessionId, runId, timestamp }) => [type, sessionId, runId, timestamp])
  expect(await trace()).toEqual(await trace())
})
