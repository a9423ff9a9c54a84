import { readFileSync, renameSync, rmSync } from "node:fs"
import { connect, createServer } from "node:net"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { TestHome } from "../support/home.ts"

test("a repeated key acts once, also across a crash", async () => {
  const home = new TestHome()
  const run = (...more) =>
    home.ok("run", "shell", "echo x >> count", "--yolo", "--detach", "--idempotency-key", "clé 1", ...more)
  const receipts = await Promise.all([run(), run(), run(), run()])
  expect(receipts.filter(({ replayed }) => !replayed)).toHaveLength(1)
  const { session_id, input_id } = receipts[0]
  await home.wait(session_id)
  await home.crash()

  expect(await run("--env", "OTHER=environment")).toMatchObject({
    session_id,
    input_id,
    replayed: true,
    idempotency_key: "clé 1",
  })
  expect((await home.json("ps", "--all")).lines).toHaveLength(1)
  expect(readFileSync(join(home.work, "count"), "utf8")).toBe("x\n")
})

test("a key is tied to its command, however that is spelled", async () => {
  const home = new TestHome()
  const { sessionId } = await home.ok("sessions", "create", ".", "--agent", home.puppet())
  const key = ["--idempotency-key", "k"]
  home.write("notes.txt", "one")
  await home.ok("send", sessionId, "hello", "--attach", "notes.txt", ...key)
  const again = await home.json(
    "sessions",
    "start",
    sessionId.slice(0, 6),
    "--stdin",
    "--attach",
    "./notes.txt",
    ...key,
    { input: "hello" },
  )
  expect(again.response.replayed).toBe(true)

  home.write("notes.txt", "two")
  for (const args of [["hello", "--attach", "notes.txt"], ["other"]]) {
    const reused = await home.json("send", sessionId, ...args, ...key)
    expect([reused.code, reused.error.code]).toEqual([6, "idempotency_key_reused"])
  }
  rmSync(join(home.work, "notes.txt"))
  expect(await home.ok("send", sessionId, "hello", "--attach", "notes.txt", ...key)).toMatchObject({ replayed: true })
})

test("a refusal does not use up its key, and a replay needs neither the folder nor the definition", async () => {
  const home = new TestHome()
  const create = () => home.json("sessions", "create", "project", "--agent", "puppet", "--idempotency-key", "k")
  expect((await create()).code).toBe(5)
  home.puppet()
  const folder = home.folder("work/project")
  const first = await create()
  expect(first.response.replayed).toBe(false)
  rmSync(folder, { recursive: true })
  rmSync(join(home.path, "agents"), { recursive: true })
  expect((await create()).response).toMatchObject({ replayed: true, outcome: first.outcome })
})

/** Stands between the CLI and the host, and drops so many replies. */
const dropReplies = async (home, count) => {
  await home.ok("host", "start")
  const [socket, real] = [join(home.path, "run/host.sock"), join(home.path, "run/real.sock")]
  renameSync(socket, real)
  let left = count
  const proxy = createServer((client) => {
    const host = client
      .on("error", () => {})
      .pipe(connect(real))
      .on("error", () => {})
    if (left-- > 0) host.once("data", () => [client.destroy(), host.destroy()])
    else host.pipe(client)
  }).listen(socket)
  onTestFinished(() => {
    proxy.close()
    renameSync(real, socket)
  })
}

test("after a lost reply the CLI retries with its key", async () => {
  const home = new TestHome()
  await dropReplies(home, 2)
  expect((await home.json("sessions", "create", ".", "--agent", "shell")).response.replayed).toBe(true)
  expect((await home.ok("sessions", "list")).sessions).toHaveLength(1)
})

test("if the outcome stays unknown, the CLI prints the key that settles it", async () => {
  const home = new TestHome()
  await dropReplies(home, 8)
  const create = ["sessions", "create", ".", "--agent", "shell"]
  const lost = await home.json(...create)
  expect([lost.code, lost.error.code]).toEqual([8, "outcome_unknown"])
  const [, key] = /--idempotency-key (\S+)/.exec(lost.error.message)
  expect((await home.json(...create, "--idempotency-key", key)).response.replayed).toBe(true)
})
