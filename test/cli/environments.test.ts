import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared({ config: { connections: { work: "work.env" } } })
const puppet = home.puppet()
const connect = (text) => home.write(join(home.path, "work.env"), text)
const output = async (...args) => (await home.cli(...args)).stdout.trim()

test("--env wins over --env-file, that over --connection, and that over what was inherited", async () => {
  connect("A=connection\nB=connection\nC=connection\n")
  home.write("vars.env", "A=file\nB=file\n")
  const env = { A: "inherited", B: "inherited", C: "inherited", D: "inherited" }
  const flags = ["--env", "A=flag=$1", "--env-file", "vars.env", "--connection", "work"]
  expect(await output("run", "shell", 'echo "$A $B $C $D"', "--yolo", ...flags, { env })).toBe(
    "flag=$1 file connection inherited",
  )
})

test("each run sees its own caller's variables and PATH, and nothing of whoever started the host", async () => {
  await home.ok("host", "stop", "--force")
  await home.ok("host", "start", { env: { WHO: "host" } })
  const id = await home.held()
  const show = "printenv WHO || echo nobody; printenv PATH"
  const { PATH } = home.env
  await home.ok("send", id, show, "--queue", { env: { WHO: "first", PATH: `/first:${PATH}` } })
  await home.ok("send", id, show, "--queue", "--env", "WHO=second")
  await home.ok("send", id, show, "--queue")
  await home.release(id)
  await home.idle(id)
  expect(await home.texts(id)).toEqual([`first\n/first:${PATH}\n`, `second\n${PATH}\n`, `nobody\n${PATH}\n`])
})

test("a returned steer and a replacement run with their own senders' environments", async () => {
  const id = await home.held()
  await home.ok("send", id, "echo $WHO", "--steer", "--env", "WHO=steerer")
  const { runId } = await home.ok(
    "sessions",
    "replace",
    id,
    "--expected-run",
    id,
    "--text",
    "echo $WHO",
    "--env",
    "WHO=replacer",
  )
  await home.boundary(runId)
  await home.release(id)
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["replacer\n", "steerer\n"])
})

test("a warm agent is reused only for the same environment, and a new one keeps the history", async () => {
  const probe = script({ tell: "pid" }, { say: " " }, { env: "WHO" })
  const { session_id: id } = await home.ok("run", puppet, probe, "--detach", { env: { WHO: "a" } })
  const { final } = await home.boundary(id)
  const pid = Number.parseInt(final, 10)
  const incidental = { PWD: "/x", OLDPWD: "/y", SHLVL: "7", _: "/z", TERM: "dumb", COLUMNS: "9" }
  expect(await output("resume", id, probe, { env: { WHO: "a", ...incidental } })).toBe(`${pid} a`)
  expect(await output("resume", id, probe, { env: { WHO: "b" } })).toMatch(/^\d+ b$/)
  expect(isAlive(pid)).toBe(false)
  expect(JSON.parse(await output("resume", id, script({ tell: "history" })))).toHaveLength(4)
})

test("an idle agent is let go after a while, and resumed from its own context", async () => {
  const own = await SessionHome.own({ config: { warmAgentSeconds: 0.1 } })
  const id = await own.finished(own.puppet(), script({ tell: "pid" }))
  const [pid] = await own.texts(id)
  await eventually(() => !isAlive(pid))
  expect(JSON.parse((await own.cli("resume", id, script({ tell: "history" }))).stdout)).toHaveLength(2)
})

test("no value reaches a file of the home, so after a crash the queue runs with its resumer's environment", async () => {
  connect("FROM_CONNECTION=s3cr3t-connection\n")
  home.write("secret.env", "FROM_FILE=s3cr3t-file\n")
  home.define("keyed", { runner: "shell", env: ["TOKEN"] })
  const secrets = [
    "--env",
    "TOKEN=s3cr3t-flag",
    "--env-file",
    "secret.env",
    "--connection",
    "work",
    { env: { INHERITED: "s3cr3t-inherited" } },
  ]
  const { session_id: id } = await home.ok("run", "keyed", "read never", "--yolo", "--detach", ...secrets)
  await home.ok("send", id, 'echo "$TOKEN:$FROM_FILE"', "--queue", ...secrets)
  await home.crashWithKeepers()
  const files = readdirSync(home.path, { recursive: true }).filter((name) => statSync(join(home.path, name)).isFile())
  expect(files).toContain("log.db")
  expect(files.filter((name) => readFileSync(join(home.path, name)).includes("s3cr3t"))).toEqual(["work.env"])

  expect(await home.refusal("sessions", "queue", "resume", id)).toEqual([6, "environment_required"])
  await home.release(id)
  await home.ok("sessions", "queue", "resume", id, "--env", "TOKEN=new")
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["new:\n"])
})

test("an input that brings no environment is held once the host has forgotten the session's", async () => {
  home.define("needy", { runner: "shell", env: ["TOKEN"], authorization: "yolo" })
  const id = await home.launch("needy", "true", "--env", "TOKEN=first")
  await home.idle(id)
  await home.enqueue(id, "echo $TOKEN")
  await home.idle(id)
  await home.crashWithKeepers()
  await home.ok("host", "start")
  const [{ runId }] = await home.enqueue(id, "echo $TOKEN")
  expect((await home.ok("sessions", "queue", "list", id)).items).toMatchObject([{ heldReason: "environment_required" }])
  const held = await home.cli("wait", runId)
  expect([held.code, held.stdout]).toEqual([2, expect.stringContaining(`drover sessions queue resume ${id}`)])
  await home.ok("sessions", "queue", "resume", id, "--env", "TOKEN=second")
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["first\n", "second\n"])
})
