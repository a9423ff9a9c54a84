import { execFileSync } from "node:child_process"
import { chmodSync, chownSync, existsSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import Sqlite from "better-sqlite3"
import { expect, test } from "vitest"
import { using } from "../../src/eventlog/backup.ts"
import { requireLocalDisk } from "../../src/host/os/home-lock.ts"
import { script, TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { digestOf, finished, logOf } from "./log-file.ts"

const NOBODY = 65534

// Only Linux can change the limits of a process that is running.
const testOnLinux = test.runIf(process.platform === "linux")
const limitFiles = (pid, bytes) => execFileSync("prlimit", ["--pid", String(pid), `--fsize=${bytes}:`])

testOnLinux("a full disk refuses new work, and loses nothing of a run that ends meanwhile", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet(), script({ say: "before;" }, { gate: "full" }, { say: "after" }))
  await home.event(id, "output.text")
  const pid = await home.hostPid()
  const rename = ["sessions", "rename", id, "Renamed", "--idempotency-key", "k"]

  limitFiles(pid, 4096)
  for (const command of [rename, ["projections", "rebuild"]]) {
    const { code, error } = await home.json(...command)
    expect([code, error.code]).toEqual([1, "storage_full"])
    expect(error.message).toMatch(new RegExp(`${logOf(home)}.*Free some disk space`))
  }
  home.open("full")
  await eventually(() => readFileSync(join(home.path, "host.log"), "utf8").includes("cannot record its run"))
  expect(await home.ok("sessions", "status", id)).toMatchObject({ state: "running" })

  limitFiles(pid, "unlimited")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "before;after" })
  expect((await home.json(...rename)).response.replayed).toBe(false)
  await home.ok("projections", "verify")
  expect(await home.hostPid()).toBe(pid)
})

testOnLinux("a forced stop ends the agents and the host even on a full disk", async () => {
  const home = new TestHome()
  const id = await home.launch("shell", "echo $$; exec sleep 100", "--yolo")
  const [agent, host] = [Number((await home.event(id, "output.text")).data.text), await home.hostPid()]
  limitFiles(host, 4096)
  const { code } = await home.json("host", "stop", "--force", "--timeout-ms", 20_000)
  if (code !== 0) limitFiles(host, "unlimited")
  expect([code, isAlive(agent)]).toEqual([0, false])
  expect(await home.wait(id)).toMatchObject({ state: "failed", error: { code: "host_lost" } })
})

test("a read-only home or log is named with the way out, and works again once it is writable", async () => {
  const home = new TestHome()
  // Permissions do not hold root back.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {}
  if (user.uid) chownSync(home.root, NOBODY, NOBODY)
  const { sessionId } = await home.ok("sessions", "create", ".", "--agent", "shell", user)
  await home.ok("host", "stop", user)

  for (const [path, mode] of [
    [home.path, 0o500],
    [logOf(home), 0o400],
  ]) {
    const before = [statSync(path).mode, digestOf(logOf(home))]
    chmodSync(path, mode)
    const { code, error } = await home.json("sessions", "archive", sessionId, user)
    expect([code, error.code]).toEqual([1, "storage_unwritable"])
    expect(error.message).toMatch(new RegExp(`${path}.*Make it writable`))
    expect(await home.cli("doctor", user)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`Cannot write ${path}`),
    })
    expect(digestOf(logOf(home))).toBe(before[1])
    chmodSync(path, before[0])
  }
  const { code, stderr } = await home.cli("sessions", "archive", sessionId, user)
  await home.ok("host", "stop", user)
  expect([code, stderr]).toEqual([0, ""])
})

test("a damaged, emptied, missing or foreign log is left byte for byte, and a restore is the way out", async () => {
  const home = new TestHome()
  const id = await finished(home, "echo kept")
  await home.ok("host", "backup", "copy")
  await home.crash()
  const [log, wal] = [logOf(home), `${logOf(home)}-wal`]
  const [logBytes, walBytes] = [readFileSync(log), readFileSync(wal)]
  await home.ok("host", "start")
  await home.ok("host", "stop")
  const whole = readFileSync(log)
  const afterCrash = (harm) => () => {
    writeFileSync(log, logBytes)
    writeFileSync(wal, walBytes)
    harm()
  }
  const harms = {
    overwritten: () => writeFileSync(log, Buffer.from(whole).fill("x", 0, 100)),
    "cut short": () => writeFileSync(log, whole.subarray(0, whole.length / 2)),
    foreign: () => using(new Sqlite(log), (db) => db.exec("CREATE TABLE recipes (name)")),
    "missing after a crash": afterCrash(() => rmSync(log)),
    "emptied after a crash": afterCrash(() => truncateSync(log)),
  }
  for (const [name, harm] of Object.entries(harms)) {
    for (const file of [log, wal, `${log}-shm`]) rmSync(file, { force: true })
    harm()
    const files = [log, wal].filter(existsSync)
    const before = files.map(digestOf)
    for (const command of [["ps"], ["host", "backup", "another"], ["doctor"]]) {
      const { code, stdout, stderr } = await home.cli(...command)
      const said = expect.stringMatching(new RegExp(`${log}.*(drover host restore|Move it away)`))
      expect.soft([code, stdout + stderr], `${command}, ${name}`).toEqual([1, said])
      expect.soft(files.map(digestOf), `${command}, ${name}`).toEqual(before)
    }
  }
  await home.ok("host", "restore", "copy")
  expect(await home.wait(id)).toMatchObject({ final: "kept\n" })
})

test("a home on a network file system is refused", () => {
  const [nfs, cifs, ext4, tmpfs, overlay] = [0x6969, 0xff534d42, 0xef53, 0x01021994, 0x794c7630]
  for (const type of [nfs, cifs])
    expect(() => requireLocalDisk("/mnt/home", type)).toThrow(/\/mnt\/home is on a network file system.*DROVER_HOME/)
  for (const type of [ext4, tmpfs, overlay]) expect(() => requireLocalDisk("/mnt/home", type)).not.toThrow()
})
