import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, onTestFinished, test, vi } from "vitest"
import { labelOf, ledger, writeRecord } from "../../src/host/keeper/runtimes/contained/ledger.ts"
import { e2bRuntime } from "../../src/host/keeper/runtimes/e2b/runtime.ts"
import { homeAt } from "../../src/host/os/home.ts"
import { repository } from "../support/build-programs.ts"
import { TestHome } from "../support/home.ts"
import { StandIn } from "./stand-in.ts"

test("a missing or wrong key and a missing template fail the run with the fix, and doctor checks the key", async () => {
  const [service, home] = [await StandIn.start(), new TestHome()]
  const { E2B_API_KEY: key, ...address } = service.variables
  Object.assign(home.env, address)
  home.define("remote", { runner: "shell", runtime: "e2b", image: "absent", authorization: "yolo" })
  const errorWith = async (env) => (await home.wait(await home.launch("remote", "touch ran", { env }))).error
  const examine = async (env) =>
    (await home.json("doctor", { env })).outcome.checks.find(({ name }) => name === "runtimes")
  const mentioning = (text) => expect.stringContaining(text)

  expect(await errorWith({})).toEqual({ code: "environment_required", message: mentioning("E2B_API_KEY") })
  expect(service.requests).toEqual([])
  expect((await errorWith({ E2B_API_KEY: "e2b_1" })).code).toBe("authentication_required")
  expect(await errorWith({ E2B_API_KEY: key })).toEqual({
    code: "runtime_unavailable",
    message: mentioning("template absent"),
  })
  expect(existsSync(join(home.work, "ran"))).toBe(false)
  expect(await examine({})).toMatchObject({ name: "runtimes", status: "problem", message: mentioning("E2B_API_KEY") })
  expect(await examine({ E2B_API_KEY: key })).toMatchObject({ name: "runtimes", status: "ok" })
})

test("agents list does not look for a contained agent's program on this machine", async () => {
  const home = new TestHome()
  const runtimes = ["local", "docker", "e2b"]
  for (const runtime of runtimes) home.define(runtime, { runner: "acp", command: ["only-in-the-image"], runtime })
  const installedWith = async (engine) => {
    home.configure({ containerEngine: [engine] })
    const { agents } = await home.ok("agents", "list")
    return runtimes.filter((runtime) => agents.find(({ name }) => name === runtime).installed)
  }
  expect(await installedWith("true")).toEqual(["docker", "e2b"])
  expect(await installedWith("absent-engine")).toEqual(["e2b"])
})

test("leftovers come from every page, through rate limits, and only once the home has used the service", async () => {
  const [service, home] = [await StandIn.start(), homeAt(new TestHome().path)]
  for (const [name, value] of Object.entries(service.variables)) vi.stubEnv(name, value)
  onTestFinished(() => vi.unstubAllEnvs())
  const { leftovers, reap } = e2bRuntime(home)
  const own = ["a", "b", "c", "d", "e"].map((name) =>
    service.add({ "drover.home": labelOf(home), "drover.session": `dr_${name}` }),
  )
  const others = [service.add({}), service.add({ "drover.home": "another" })]
  expect([
    await Effect.runPromise(
      Effect.zipRight(
        reap(() => true),
        leftovers,
      ),
    ),
    service.requests,
  ]).toEqual([[], []])

  await Effect.runPromise(ledger(home, "e2b-accounts").add({ apiUrl: service.variables.E2B_API_URL }))
  await Effect.runPromise(writeRecord(join(home.file("scratch"), "dr_e/kept/sandbox.json"), own[4].sandboxID))
  service.limit(/^GET/, 1, { "retry-after": "0" })
  service.limit(/^GET/, 1)
  service.limit(/^DELETE/, 1)
  const found = await Effect.runPromise(leftovers)
  expect(found.map(({ id, inUse }) => [id, inUse])).toEqual(own.map(({ sandboxID }, index) => [sandboxID, index === 4]))
  await Effect.runPromise(Effect.forEach(found.slice(0, 4), ({ remove }) => remove))
  expect([[...service.sandboxes.values()], service.limitsLeft]).toEqual([[own[4], ...others], 0])
})

test("the SDK is in neither bundle", () => {
  const userAgentPrefix = "e2b-js-sdk/"
  expect(readFileSync(join(repository, "node_modules/e2b/dist/index.js"), "utf8")).toContain(userAgentPrefix)
  for (const bundle of ["cli", "host"])
    expect(readFileSync(join(repository, `dist/${bundle}.bundle.js`), "utf8").includes(userAgentPrefix)).toBe(false)
})
