import { readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { eventually, isAlive } from "../support/processes.ts"
import { SmallDiskHome } from "../support/small-disk.ts"
import { finished } from "./log-file.ts"

const MiB = 1 << 20

/** A run that lasts, and its process. It does `then` once the file `go` is in the workspace. */
const lasting = async (home, then = "exec sleep 100", ...flags) => {
  const id = await home.launch("shell", `echo $$; until [ -e go ]; do sleep 0.05; done; ${then}`, "--yolo", ...flags)
  return { id, pid: Number((await home.event(id, "output.text")).data.text) }
}

const isHeldUp = (home) => readFileSync(join(home.path, "host.log"), "utf8").includes("cannot record its run")
const refusalOf = async (home, ...args) => (await home.json(...args)).error.code

describe.runIf(process.platform === "linux")("on a full disk", () => {
  test("kill, --max-time and a forced stop end their runs and record it, and new work stays refused", async () => {
    const home = await SmallDiskHome.of(16)
    const killed = await lasting(home)
    const forced = await lasting(home)
    const limited = await lasting(home, "true", "--max-time", "3s")
    home.fill()
    expect(await refusalOf(home, "sessions", "rename", killed.id, "New")).toBe("storage_full")

    await home.ok("kill", killed.id)
    expect(isAlive(killed.pid)).toBe(false)
    expect(await home.wait(killed.id)).toMatchObject({ state: "cancelled" })
    expect(await home.wait(limited.id)).toMatchObject({ state: "failed", error: { code: "time_limit_reached" } })
    expect(isAlive(limited.pid)).toBe(false)
    expect(await refusalOf(home, "run", "shell", "true", "--detach")).toBe("storage_full")

    await home.ok("host", "stop", "--force")
    expect(isAlive(forced.pid)).toBe(false)
    home.fill()
    expect(await home.wait(forced.id)).toMatchObject({ state: "cancelled" })
  })

  test("kill does not wait for output that has no room, and that output is stored later", async () => {
    const home = await SmallDiskHome.of(32)
    const { id, pid } = await lasting(home, "yes | head -c 6000000; touch said; exec sleep 100")
    home.fill()
    home.write("go", "")
    await eventually(() => readFileSync(`/proc/${pid}/comm`, "utf8") === "sleep\n")
    await home.ok("kill", id)
    expect([isAlive(pid), (await home.wait(id)).state]).toEqual([false, "cancelled"])
    home.makeRoom()
    const stored = async () =>
      (await home.events(id)).reduce((sum, { type, data }) => sum + (type === "output.text" ? data.text.length : 0), 0)
    await eventually(async () => (await stored()) === 6_000_000 + `${pid}\n`.length)
  })

  test("a plain stop records the end of the run that it waits for", async () => {
    const home = await SmallDiskHome.of(16)
    const { id, pid } = await lasting(home, "echo done")
    home.fill()
    home.write("go", "")
    await home.ok("host", "stop", "--timeout-ms", 20_000)
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: `${pid}\ndone\n` })
  })

  test("a host starts, after a stop or a crash, and everything can be read", async () => {
    const home = await SmallDiskHome.of(16)
    const id = await finished(home, "echo zebra")
    await home.ok("host", "stop")
    home.fill()
    expect((await home.json("doctor")).outcome.checks).toContainEqual(
      expect.objectContaining({ name: "log", status: "ok" }),
    )
    home.fill()
    await home.ok("host", "backup", "elsewhere", "--idempotency-key", "k")
    for (let round = 0; round < 3; round += 1) {
      home.fill()
      expect(await home.wait(id)).toMatchObject({ final: "zebra\n" })
      home.fill()
      await (round === 0 ? home.ok("host", "stop") : home.crash())
    }
    home.fill()
    await home.ok("host", "start")
    home.fill()
    const readings = [
      ["ps", "--all"],
      ["sessions", "read", id],
      ["sessions", "export", id],
      ["watch", id, "--from-start", "--no-follow"],
      ["clean", "--session", id],
    ]
    for (const reading of readings)
      expect.soft(await home.cli(...reading), `${reading}`).toMatchObject({ stdout: expect.stringContaining("zebra") })
    await home.ok("usage")
  })

  test.each(["no index", "an index that is behind"])("a search finds everything, with %s", async (situation) => {
    const home = await SmallDiskHome.of(16)
    const found = async () => (await home.cli("search", "zebra", "--mode", "lexical")).stdout
    const first = await finished(home, "echo zebra one")
    if (situation !== "no index") await found()
    const second = await finished(home, "echo zebra two")
    await home.ok("host", "stop")
    await home.ok("host", "start")
    home.fill()
    for (const id of [first, second]) expect(await found()).toContain(id.slice(0, 9))
    home.makeRoom()
    await home.ok("projections", "verify")
  })

  test("with the reserve gone too, runs are still ended, and that is recorded once there is room", async () => {
    const home = await SmallDiskHome.of(16)
    const killed = await lasting(home)
    const limited = await lasting(home, "true", "--max-time", "3s")
    rmSync(join(home.path, "log.db.reserve"), { force: true })
    home.fill()
    const { code, error } = await home.json("kill", killed.id)
    expect([code, error.code, error.message]).toEqual([1, "storage_full", expect.stringContaining("are being ended")])
    await eventually(() => !isAlive(killed.pid) && !isAlive(limited.pid))
    expect(isHeldUp(home)).toBe(true)
    home.makeRoom()
    expect(await home.wait(killed.id)).toMatchObject({ state: "cancelled" })
    expect(await home.wait(limited.id)).toMatchObject({ error: { code: "time_limit_reached" } })
  })

  test("clean --apply refuses without room to rewrite the log, and changes nothing", async () => {
    const home = await SmallDiskHome.of(48)
    const id = await finished(home, "echo zebra")
    await finished(home, "yes | head -c 4000000")
    await home.ok("host", "stop")
    await home.ok("host", "start")
    home.fill(2 * MiB)
    const { headSequence } = await home.ok("status")
    const cleaning = ["clean", "--session", id, "--apply", "--idempotency-key", "k"]
    const { code, error } = await home.json(...cleaning)
    expect([code, error.code]).toEqual([1, "storage_full"])
    expect((await home.ok("status")).headSequence).toBe(headSequence)
    expect(await home.wait(id)).toMatchObject({ final: "zebra\n" })

    // The room that the refusal asks for is enough.
    const asked = Number(/takes ([\d.]+) MiB/.exec(error.message)[1])
    home.fill(Math.ceil((asked + 0.5) * MiB))
    expect(await home.ok(...cleaning)).toMatchObject({ replayed: false, removed: { sessionIds: [id] } })
    expect(readFileSync(join(home.path, "log.db")).includes("zebra")).toBe(false)
  })
})
