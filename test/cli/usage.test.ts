import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const tokens = {
  tokens: { inputTokens: 100, outputTokens: 10, cachedReadTokens: 5, cachedWriteTokens: 1, totalTokens: 116 },
}

test("a running total of cost is counted once, across resumes too, and an unknown cost stays null", async () => {
  const home = await SessionHome.own()
  const id = await home.finished(home.puppet(), script({ cost: 0.1 }, { cost: 0.3 }, { cost: 0.3 }, tokens))
  await home.cli("resume", id, script({ cost: 0.4 }, tokens))
  await home.crashWithKeepers()
  await home.cli("resume", id, script({ cost: 0.6 }, tokens))
  // This time the agent has begun to count from zero again.
  await home.cli("resume", id, script({ cost: 0.05 }), "--env", "NEW=process")
  const { turns } = await home.ok("sessions", "turns", id)
  expect(turns.map(({ usage }) => usage.cost_usd).reverse()).toEqual([0.3, 0.1, 0.2, 0.05])

  const elsewhere = home.folder("elsewhere")
  const free = await home.finished(home.puppet({ name: "free" }), script(tokens), { directory: elsewhere })
  const costs = async (...flags) =>
    Object.fromEntries((await home.ok("usage", ...flags)).rows.map(({ key, usage }) => [key, usage.cost_usd]))
  expect((await home.ok("usage")).total).toMatchObject({
    input_tokens: 400,
    output_tokens: 40,
    cache_read_tokens: 20,
    cache_write_tokens: 4,
    cost_usd: 0.65,
  })
  expect(await costs("--since", "1h")).toEqual({ [id]: 0.65, [free]: null })
  expect(await costs()).toEqual({ [id]: 0.65, [free]: null })
  expect(await costs("--session", id, "--by", "agent", "--since", "2d")).toEqual({ puppet: 0.65 })
  expect(await costs("--by", "agent")).toEqual({ puppet: 0.65, free: null })
  expect(await costs("--by", "project")).toEqual({ [home.work]: 0.65, [elsewhere]: null })
  expect(Object.keys(await costs("--by", "day"))[0]).toMatch(/^\d{4}-\d\d-\d\d$/)
  expect(await costs("--since", "0s")).toEqual({})
  expect((await home.ok("usage", "--session", free)).total).toMatchObject({ input_tokens: 100, cost_usd: null })
})
