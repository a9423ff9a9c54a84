import { execFileSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { script, TestHome } from "../support/home.ts"

test("a person starts a run, leaves, answers its permission, and finds everything there after a restart", async () => {
  const home = new TestHome()
  const receipt = await home.ok("run", "shell", "echo made > file; echo done", "--detach")
  const id = receipt.session_id
  expect(receipt).toMatchObject({ run_id: id, replayed: false })

  const asked = await home.json("wait", id)
  expect(asked.code).toBe(2)
  const [request] = asked.json.pending_requests
  expect(request).toMatchObject({ kind: "permission", details: { command: "echo made > file; echo done" } })
  expect(existsSync(join(home.work, "file"))).toBe(false)
  expect((await home.json("ps")).lines).toMatchObject([{ session_id: id, state: "needs_input", needs_input: true }])

  await home.ok("answer", id, request.id, "allow")
  expect(await home.ok("wait", id)).toMatchObject({ state: "completed", final: "done\n" })
  expect(readFileSync(join(home.work, "file"), "utf8")).toBe("made\n")

  await home.ok("host", "stop")
  expect(await home.cli("resume", id.slice(0, 7), "cat file", "--yolo")).toMatchObject({ code: 0, stdout: "made\n" })
  expect(await home.transcript(id)).toEqual([
    ["user_message", "echo made > file; echo done"],
    ["assistant_message", "done\n"],
    ["user_message", "cat file"],
    ["assistant_message", "made\n"],
  ])
  expect((await home.ok("sessions", "turns", id)).turns.map(({ status }) => status)).toEqual(["completed", "completed"])
})

test("an ACP agent's reply goes to stdout and its tools to stderr, and attach replays both", async () => {
  const home = new TestHome()
  const task = script(
    { think: "hmm" },
    { say: "Looking." },
    { tool: "grep", output: "3 hits" },
    { say: "Found " },
    { say: "it." },
  )
  const run = await home.cli("run", home.puppet(), task)
  expect(run).toMatchObject({ code: 0, stdout: "Looking.\nFound it.\n", stderr: "→ grep\n✓ grep\n  3 hits\n" })
  expect((await home.cli("attach")).stdout).toBe(run.stdout)
  expect((await home.cli("attach", "--final")).stdout).toBe("Found it.\n")

  const replay = (await home.json("attach")).lines
  expect(replay.at(-1).type).toBe("run.completed")
  const kinds = (await home.transcript(replay[0].session_id)).map(([kind]) => kind)
  expect(kinds).toEqual([
    "user_message",
    "reasoning",
    "assistant_message",
    "tool_call",
    "tool_result",
    "assistant_message",
  ])
})

test("an agent resumes from its own context, and what it replays while loading is not recorded", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet(), "first")
  await home.wait(id)
  await home.ok("host", "stop")
  const question = script({ tell: "history" })
  expect(JSON.parse((await home.cli("resume", id, question)).stdout)).toEqual(["first", question])
  expect(await home.transcript(id)).toHaveLength(4)
})

test("the sessions verbs print envelopes, and a refusal is a response", async () => {
  const home = new TestHome()
  const created = await home.json("sessions", "create", ".", "--agent", "shell", "--idempotency-key", "k")
  expect(created.json).toMatchObject({
    schemaVersion: 1,
    type: "response",
    command: "create",
    result: { contract: "session-control-v2", response: { contractVersion: 2, idempotencyKey: "k", replayed: false } },
  })
  const { sessionId, effect } = created.outcome
  expect(effect).toBe("created-root")
  expect(await home.ok("wait", sessionId)).toMatchObject({ state: "idle", run_id: null })

  expect(await home.ok("sessions", "start", sessionId, "--text", "true")).toMatchObject({
    effect: "started-run",
    runId: sessionId,
  })
  const busy = await home.json("sessions", "start", sessionId, "--text", "true")
  expect([busy.code, busy.outcome]).toMatchObject([
    6,
    { operation: "start", effect: "rejected", kind: "conflict", code: "session_not_idle" },
  ])
  const short = await home.json("send", sessionId, "true")
  expect([short.code, short.json]).toMatchObject([6, { error: { code: "turn_active" } }])

  const list = await home.json("sessions", "list")
  expect(list.json.result.contract).toBe("session-query-v2")
  expect(list.outcome.sessions).toMatchObject([{ sessionId, title: "true", agent: "shell", projectPath: home.work }])
})

test("list covers a checkout from any subfolder, and --project adds its linked worktrees", async () => {
  const home = new TestHome()
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      cwd: home.work,
      stdio: "ignore",
    })
  git("init", "-b", "trunk")
  git("commit", "--allow-empty", "-m", "first")
  git("worktree", "add", "../linked")
  const create = async (folder) =>
    (await home.ok("sessions", "create", home.folder(folder), "--agent", "shell")).sessionId
  const [inside, linked, elsewhere] = [await create("work/a"), await create("linked"), await create("other")]
  const ids = async (...args) => (await home.ok("sessions", "list", ...args)).sessions.map(({ sessionId }) => sessionId)

  expect(await ids({ cwd: home.folder("work/b/c") })).toEqual([inside])
  expect(await ids("--project", home.work)).toEqual([linked, inside])
  expect(await ids("--all")).toEqual([elsewhere, linked, inside])
  expect((await home.ok("sessions", "read", inside)).workspace).toEqual({
    path: join(home.work, "a"),
    branch: "trunk",
    baseCommit: expect.stringMatching(/^[0-9a-f]{40}$/),
  })
})

test("text stays text on the command line", async () => {
  const home = new TestHome()
  const agent = home.puppet()
  for (const text of ["--help", "--color", "true", " padded\n=x ", "-x"]) {
    expect((await home.cli("run", agent, "--yolo", "--task", text, "--final")).stdout).toBe(`echo: ${text}\n`)
  }
  expect((await home.cli("run", agent, "--yolo", "false")).stdout).toBe("echo: false\n")
  expect((await home.cli("run", agent, "--", "--json")).stdout).toBe("echo: --json\n")
})
