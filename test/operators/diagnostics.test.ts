import { existsSync, readFileSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { script, TestHome } from "../support/home.ts"
import { finished } from "./log-file.ts"

test("the host's log is rotated, and holds no prompt and no output", async () => {
  const home = new TestHome()
  const file = home.write(join(home.path, "host.log"), "old\n".repeat(300_000))
  await finished(home, "echo PRIVATE; echo PRIVATE >&2; exit 3")
  await home.wait(
    await home.launch(home.puppet(), script({ raw: "PRIVATE\n" }, { stderr: "PRIVATE" }, { fail: "PRIVATE" })),
  )
  const cut = await home.launch("shell", "echo PRIVATE")
  await home.crashWithKeepers()
  await home.ok("host", "start")

  expect(statSync(`${file}.1`).size).toBe(1_200_000)
  expect(statSync(file).mode & 0o777).toBe(0o600)
  expect(readFileSync(file, "utf8")).toContain(cut)
  expect(readFileSync(file, "utf8")).not.toContain("PRIVATE")
})

test("doctor starts no host, and names each problem", async () => {
  const home = new TestHome()
  expect(await home.ok("doctor")).toMatchObject({ ok: true })
  expect(existsSync(home.path)).toBe(false)

  await finished(home, "true")
  home.define("absent", { runner: "acp", command: ["no-such-program"] })
  const warned = await home.cli("doctor")
  expect([warned.code, warned.stdout]).toEqual([0, expect.stringMatching(/is sound[\s\S]*no-such-program.*Install it/)])

  home.define("boxed", { runner: "acp", command: ["only-in-the-image"], runtime: "docker" })
  home.configure({ containerEngine: ["true"] })
  expect((await home.cli("doctor")).stdout).toMatch(/Installed: .*boxed/)
  rmSync(join(home.path, "agents/boxed.md"))

  const definition = home.define("broken", { runner: "nonsense" })
  home.configure({ connections: { work: "missing.env" } })
  const { code, outcome } = await home.json("doctor")
  expect([code, outcome.checks.filter(({ status }) => status === "problem")]).toMatchObject([
    1,
    [
      { name: "config", message: expect.stringContaining("missing.env") },
      { name: "agents", message: expect.stringContaining(definition) },
    ],
  ])
})
