import { renameSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { eventually } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"
import { hostLogOf, lastingRun, whileHostIsDead } from "./kept-home.ts"

const triesOf = (home) => hostLogOf(home).match(/(?<=starts another \(try )\d+/g) ?? []

test("a host that cannot start is tried seven times, and the run waits for one that can", async () => {
  const home = new SessionHome()
  const { id, final } = await lastingRun(home)
  await lastingRun(home)
  const log = join(home.path, "log.db")
  await whileHostIsDead(home, () => {
    for (const suffix of ["", "-wal"]) renameSync(`${log}${suffix}`, join(home.work, `log${suffix}`))
    writeFileSync(log, "This is no database. ".repeat(500))
  })
  // The waits between the tries add up to 63 s.
  for (let tries = 1; tries <= 7; tries += 1)
    await expect.poll(() => triesOf(home).length, { timeout: 60_000, interval: 200 }).toBeGreaterThanOrEqual(tries)
  await eventually(() => hostLogOf(home).includes("its runs wait for the next command"))
  expect(triesOf(home)).toEqual(["1", "2", "3", "4", "5", "6", "7"])
  expect((await home.json("ps")).error.code).toBe("log_damaged")

  home.write("go", "")
  for (const suffix of ["-wal", ""]) renameSync(join(home.work, `log${suffix}`), `${log}${suffix}`)
  expect(await home.wait(id)).toMatchObject({ state: "completed", final })
}, 150_000)
