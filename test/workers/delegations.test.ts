import { join } from "node:path"
import { expect, test } from "vitest"
import { script, TestHome } from "../support/home.ts"
import { RepositoryHome } from "./repository.ts"

const busyParent = async (home, ...flags) => {
  const id = await home.launch(home.puppet(), script({ gate: "parent" }), ...flags)
  await home.event(id, "input.delivered")
  return id
}

const spawn = (home, parent, text, ...flags) =>
  home.json("sessions", "spawn", parent, "--expected-run", parent, "--text", text, ...flags)
const stateOf = async (home, { sessionId }) =>
  (await home.ok("delegations", "list", "--worker", sessionId)).delegations[0].state

test("a delegation goes through review, revision, acceptance and reopening, and wakes its parent once each time", async () => {
  const home = new TestHome()
  const parent = await busyParent(home)
  const flags = ["--wake", "--deliverable", "a patch", "--accept", "tests pass", "--idempotency-key", "k"]
  const worker = (await spawn(home, parent, "build it", ...flags)).outcome
  const { delegationId, sessionId } = worker
  expect(worker).toMatchObject({
    effect: "spawned-worker",
    runId: sessionId,
    parentSessionId: parent,
    workingPath: home.work,
  })
  expect((await spawn(home, parent, "build it", ...flags)).response).toMatchObject({ replayed: true, outcome: worker })
  expect((await home.wait(sessionId)).final).toMatch(/a patch[\s\S]*tests pass[\s\S]*build it$/)
  expect((await home.ok("delegations", "list", "--parent", parent)).delegations).toEqual([
    {
      delegationId,
      parentSessionId: parent,
      workerSessionId: sessionId,
      state: "ready_for_review",
      objective: "build it",
      latestSubmissionRevision: 1,
    },
  ])

  const review = (verb, ...more) => home.json("delegations", verb, delegationId.slice(0, 8), ...more)
  expect((await review("reopen", "--text", "x")).error.code).toBe("delegation_state_changed")
  await home.wait((await review("request-revision", "--revision", 1, "--text", "rename it")).outcome.runId)
  expect((await review("accept", "--revision", 1)).error.code).toBe("submission_revision_changed")
  expect((await review("accept", "--revision", 2)).outcome.state).toBe("accepted")
  await home.wait((await review("reopen", "--text", script({ fail: "stuck" }))).outcome.runId)
  expect(await stateOf(home, worker)).toBe("needs_attention")
  await review("submit", "--text", "by hand")
  expect((await review("cancel")).outcome.state).toBe("cancelled")

  const first = (await review("read", "--limit", 3)).outcome
  const history = [...first.history, ...(await review("read", "--cursor", first.nextCursor)).outcome.history]
  expect(history.map(({ state }) => state)).toEqual([
    ...["working", "ready_for_review", "revision_requested", "ready_for_review", "accepted"],
    ...["revision_requested", "needs_attention", "ready_for_review", "cancelled"],
  ])
  expect([0, 2, 3, 7].map((index) => history[index].text)).toEqual([
    "build it",
    "rename it",
    "echo: rename it",
    "by hand",
  ])
  const wakes = (await home.events(parent))
    .filter(({ type }) => type === "input.queued")
    .map(({ data }) => /submission \d|attention/.exec(data.text)[0])
  expect(wakes).toEqual(["submission 1", "submission 2", "attention", "submission 3"])
  // Each was overtaken while the parent was busy.
  expect((await home.ok("sessions", "queue", "list", parent)).items).toEqual([])
  expect((await home.cli("ps")).stdout).toMatch(new RegExp(`${parent}.*\n${sessionId}.*└ build it`))
})

test("a wake starts an idle parent, but not one that was cancelled, and not after a crash", async () => {
  const home = new TestHome()
  const [idle, cancelled, crashed] = [await busyParent(home), await busyParent(home), await busyParent(home)]
  await spawn(home, idle, script({ gate: "workers" }), "--wake")
  const orphan = (await spawn(home, cancelled, script({ gate: "workers" }), "--wake")).outcome
  await spawn(home, crashed, script({ gate: "never" }), "--wake")
  await home.ok("kill", cancelled)
  home.open("parent")
  await Promise.all([home.wait(idle), home.wait(crashed)])
  home.open("workers")

  await home.event(idle, "output.text", ({ data }) => data.text.includes("is ready for review"))
  await home.wait(orphan.sessionId)
  await home.crashWithKeepers()
  for (const [id, queuePauseReason] of [
    [cancelled, "run_cancelled"],
    [crashed, "host_lost"],
  ]) {
    expect(await home.ok("sessions", "status", id)).toMatchObject({
      state: "idle",
      queuePauseReason,
      pendingFollowUpCount: 1,
    })
  }
})

test("a Worker has its parent's environment, and never more authority", async () => {
  const home = new TestHome()
  const parent = await busyParent(home, "--env", "WORD=inherited", "--bind", `docs=${home.folder("docs")}`)
  home.define("bold", { runner: "shell", authorization: "yolo" })
  expect((await spawn(home, parent, "x", "--yolo")).error.code).toBe("authorization_above_cap")
  expect((await spawn(home, parent, "x", "--bind", `more=${home.folder("more")}`)).error.code).toBe("worker_authority")

  const { sessionId } = (await spawn(home, parent, "echo $WORD $DROVER_BIND_DOCS", "--agent", "bold")).outcome
  expect((await home.wait(sessionId)).state).toBe("needs_input")
  expect((await home.json("sessions", "authorization", "set", sessionId, "yolo")).code).toBe(4)
  for (const id of [parent, sessionId]) await home.ok("sessions", "authorization", "set", id, "yolo")
  expect((await home.wait(sessionId)).final).toBe(`inherited ${join(home.root, "docs")}\n`)
})

test("spawning is guarded by the run and by the limits, and interrupt-descendants stops a whole tree", async () => {
  const home = new TestHome({ config: { maxWorkersPerParent: 2, maxDepth: 2 } })
  const parent = await busyParent(home)
  const busy = async (under) => (await spawn(home, under, script({ gate: "never" }), "--wake")).outcome
  const [one, two] = [await busy(parent), await busy(parent)]
  const deep = await busy(one.sessionId)
  expect(await busy(parent)).toMatchObject({
    code: "capacity_reached",
    message: expect.stringContaining("maxWorkersPerParent"),
  })
  expect(await busy(deep.sessionId)).toMatchObject({
    code: "capacity_reached",
    message: expect.stringContaining("maxDepth"),
  })
  expect((await home.json("sessions", "spawn", parent, "--expected-run", one.runId, "--text", "x")).error.code).toBe(
    "run_changed",
  )

  const workers = [one, two, deep].map(({ sessionId }) => sessionId)
  expect((await home.ok("sessions", "interrupt-descendants", parent)).interruptedRunIds).toEqual(workers)
  expect((await home.json("wait", ...workers, "--all")).lines.map(({ state }) => state)).toEqual([
    "cancelled",
    "cancelled",
    "cancelled",
  ])
  expect(await home.ok("sessions", "status", parent)).toMatchObject({ state: "running", pendingFollowUpCount: 0 })
  expect(await stateOf(home, deep)).toBe("needs_attention")
})

test("a report is in the transcript at once, goes before the next input once, and starts nothing", async () => {
  const home = new TestHome()
  const parent = await busyParent(home)
  const { sessionId } = (await spawn(home, parent, "x")).outcome
  home.open("parent")
  await home.wait(parent)
  await home.ok("sessions", "report", sessionId, "--upstream", "--text", "the schema changed")
  expect((await home.ok("sessions", "items", parent)).items.at(-1)).toMatchObject({
    kind: "report",
    text: "the schema changed",
    fromSessionId: sessionId,
  })
  expect((await home.ok("sessions", "status", parent)).state).toBe("idle")
  expect((await home.cli("resume", parent, "go on")).stdout).toBe(
    `echo: <report from="${sessionId}">\nthe schema changed\n</report>\n\ngo on\n`,
  )
  expect((await home.cli("resume", parent, "again")).stdout).toBe("echo: again\n")
  expect((await home.json("sessions", "report", parent, "--upstream", "--text", "x")).error.code).toBe("no_parent")

  const shell = (await home.ok("sessions", "create", ".", "--agent", "shell")).sessionId
  await home.ok("sessions", "report", parent, "--target", shell, "--text", "\necho injected\n")
  expect((await home.cli("resume", shell, "echo own", "--yolo")).stdout).toBe("own\n")
})

test("accept --merge accepts only what merges", async () => {
  const home = new RepositoryHome()
  const parent = await busyParent(home, "--yolo")
  const worker = (
    await spawn(home, parent, "echo theirs > b.txt", "--agent", "shell", "--yolo", "--workspace", "new-worktree")
  ).outcome
  await home.wait(worker.sessionId)
  expect((await home.cli("delegations", "read", worker.delegationId)).stdout).toContain("--revision 1 --merge")
  const accept = () => home.json("delegations", "accept", worker.delegationId, "--revision", 1, "--merge")
  home.write("b.txt", "ours\n")
  expect([(await accept()).error.code, await stateOf(home, worker)]).toEqual(["merge_conflict", "ready_for_review"])
  home.git("checkout", "--quiet", "b.txt")
  expect([(await accept()).outcome.mergedFiles, await stateOf(home, worker), home.read("b.txt")]).toEqual([
    1,
    "accepted",
    "theirs\n",
  ])
})
