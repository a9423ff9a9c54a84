import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { script, TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"

const UNTIL_GATE = "until [ -e gate ]; do sleep 0.05; done"

/** A session whose finished run has left a job. */
const withJob = async (home, job = "sleep 300", ...flags) => {
  const id = await home.launch("shell", `${job} >/dev/null & echo $!`, "--yolo", ...flags)
  const pid = Number((await home.wait(id)).final)
  await home.event(id, "jobs.running")
  return { id, pid }
}

const endsOf = async (home, id) =>
  (await home.events(id)).filter(({ type }) => type === "jobs.ended").map(({ data }) => data)

test("a job outlasts its agent and an idle host's time, is shown, and ends at kill with an event", async () => {
  const home = new TestHome({ config: { warmAgentSeconds: 0.05, idleExitSeconds: 0.5 } })
  const id = await home.launch(
    home.puppet(),
    script({ spawn: "sleep 300 >/dev/null & echo $! | tee job" }, { tell: "pid" }),
  )
  const agent = Number((await home.wait(id)).final.split("\n").at(-1))
  const host = await home.hostPid()
  await home.event(id, "jobs.running", ({ data }) => data.commands.includes("sleep 300"))
  const pid = Number(readFileSync(join(home.work, "job"), "utf8"))
  await eventually(() => !isAlive(agent))
  // A host with no job would have left within this time.
  const other = new TestHome({ config: { idleExitSeconds: 1 } })
  await other.ok("host", "start")
  const otherHost = await other.hostPid()
  await eventually(() => !isAlive(otherHost))
  expect([isAlive(host), isAlive(pid)]).toEqual([true, true])

  expect(await home.ok("sessions", "status", id)).toMatchObject({ jobCount: 1, jobs: ["sleep 300"] })
  expect((await home.cli("sessions", "status", id)).stdout).toMatch(/job 1 +sleep 300[\s\S]*drover kill/)
  expect((await home.cli("ps")).stdout).toContain("completed, 1 job")
  expect(await home.ok("kill", id, "--idempotency-key", "once")).toMatchObject({ job_count: 1, replayed: false })
  expect(isAlive(pid)).toBe(false)
  expect(await endsOf(home, id)).toEqual([{ reason: "stopped", commands: ["sleep 300"] }])
  expect(await home.ok("kill", id, "--idempotency-key", "once")).toMatchObject({ replayed: true })
  expect((await home.json("kill", id)).stdout).toContain("turn_idle")
})

test("a job survives a run from another environment, a crash and a restart, and its own end is recorded", async () => {
  const home = new TestHome()
  const { id, pid } = await withJob(home, `sh -c '${UNTIL_GATE}'`)
  expect((await home.cli("resume", id, "echo $OTHER", "--yolo", { env: { OTHER: "window" } })).stdout).toBe("window\n")
  await home.crash()
  await home.ok("host", "restart")
  expect(isAlive(pid)).toBe(true)
  expect((await home.ok("sessions", "status", id)).jobCount).toBe(1)
  home.write("gate", "")
  expect((await home.event(id, "jobs.ended")).data.reason).toBe("finished")
  expect((await home.ok("sessions", "status", id)).jobCount).toBeUndefined()
})

test("the cancel of a later run ends the jobs of an earlier agent too", async () => {
  const home = new TestHome()
  const { id, pid } = await withJob(home)
  await home.ok("sessions", "authorization", "set", id, "yolo")
  await home.ok("send", id, `echo on; ${UNTIL_GATE}`, { env: { OTHER: "window" } })
  await home.event(id, "output.text", ({ data }) => data.text === "on\n")
  await home.ok("kill", id)
  expect(isAlive(pid)).toBe(false)
  expect(await endsOf(home, id)).toEqual([{ reason: "stopped", commands: ["sleep 300"] }])
})

test("host stop ends a job with an event, in which a secret is masked", async () => {
  const home = new TestHome()
  home.env.SOME_TOKEN = "a-secret-of-some-length"
  const { id, pid } = await withJob(home, `sh -c '${UNTIL_GATE}' $SOME_TOKEN`)
  await home.ok("host", "stop")
  expect(isAlive(pid)).toBe(false)
  await home.ok("host", "start")
  expect(await endsOf(home, id)).toEqual([{ reason: "stopped", commands: [expect.stringContaining(UNTIL_GATE)] }])
  expect(JSON.stringify(await home.events(id))).not.toContain(home.env.SOME_TOKEN)
})

test("discard and clean end a job, and do their own work at the first try", async () => {
  const home = new TestHome()
  const git = (...args) => execFileSync("git", args, { cwd: home.work, env: home.env })
  git("init", "-q")
  git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "Begin", "--allow-empty")
  const discarded = await withJob(home, "sleep 300", "--workspace", "new-worktree")
  await home.ok("discard", discarded.id)
  expect(isAlive(discarded.pid)).toBe(false)
  expect(await endsOf(home, discarded.id)).toEqual([{ reason: "stopped", commands: ["sleep 300"] }])

  const erased = await withJob(home)
  await home.ok("clean", "--session", erased.id, "--include-sessions", "--apply")
  expect(isAlive(erased.pid)).toBe(false)
  expect((await home.json("sessions", "status", erased.id)).stdout).toContain("session_not_found")
})

test.each([
  ["alone", (home) => process.kill(home.keepers[0].pid, "SIGKILL")],
  ["with its host", (home) => home.crashWithKeepers()],
])("jobs end with an event when their keeper dies %s", async (_, kill) => {
  const home = new TestHome()
  const { id, pid } = await withJob(home)
  await kill(home)
  expect((await home.event(id, "jobs.ended")).data.reason).toBe("host_lost")
  expect(isAlive(pid)).toBe(false)
})

test("what the user starts in a tmux server that a run began is never ended", async () => {
  const home = new TestHome()
  const socket = join(home.root, "tmux")
  const tmux = (...args) => execFileSync("tmux", ["-S", socket, ...args], { env: home.env, encoding: "utf8" })
  const { id, pid } = await withJob(home, `tmux -S ${socket} new-session -d -s agent 'sleep 301'; sleep 300`)
  onTestFinished(() => void process.kill(server))
  const server = Number(tmux("display-message", "-p", "#{pid}"))
  const pane = Number(tmux("new-session", "-d", "-P", "-F", "#{pane_pid}", "-s", "mine", "sleep 302"))
  const detaching = `setsid sh -c 'echo $$ >${home.work}/pid; tmux wait-for -S left; exec sleep 303' & sleep 304`
  tmux("new-session", "-d", "-s", "brief", detaching, ";", "wait-for", "left")
  tmux("kill-session", "-t", "brief")
  const detached = Number(readFileSync(join(home.work, "pid"), "utf8"))
  onTestFinished(() => void process.kill(detached))

  await home.ok("kill", id)
  await home.ok("host", "stop")
  expect([pid, server, pane, detached].map(isAlive)).toEqual([false, true, true, true])
})
