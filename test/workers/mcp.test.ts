import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { builtCli, TestHome } from "../support/home.ts"
import { connect, connectAs, showServer } from "./mcp-client.ts"
import { RepositoryHome } from "./repository.ts"

test("the official client drives a whole session through a profile", async () => {
  const home = new TestHome()
  const capabilities = ["create", "start", "read", "discover", "message", "approve"].flatMap((name) => [
    "--capability",
    `sessions:${name}`,
  ])
  await home.ok("access", "profiles", "create", "editor", ...capabilities, "--project", ".", "--credential-store")
  const { call, tools } = await connect(home, {
    command: process.execPath,
    args: [builtCli, "mcp", "--profile", "editor"],
  })
  expect(tools.map(({ name, inputSchema }) => [name, inputSchema.properties.action?.enum])).toMatchObject([
    ["start", ["launch"]],
    ["send", ["message", "respond"]],
    ["wait", undefined],
    ["read", expect.arrayContaining(["list", "items", "diff"])],
  ])

  const launch = { action: "launch", directory: home.work, agent: "shell", text: "seq 200000", idempotencyKey: "k" }
  const { sessionId } = await call("start", launch)
  expect((await call("start", launch)).sessionId).toBe(sessionId)
  const [{ pending_requests }] = (await call("wait", { ids: [sessionId] })).snapshots
  await call("send", {
    action: "respond",
    sessionId,
    requestId: pending_requests[0].id,
    response: { kind: "confirm", accepted: true },
  })
  const done = await call("wait", { ids: [sessionId] })
  expect(done.snapshots[0]).toMatchObject({
    state: "completed",
    final: expect.stringMatching(/^1\n2\n[\s\S]*more characters\]$/),
  })
  expect(JSON.stringify(done).length).toBeLessThanOrEqual(48 * 1024)
  expect((await call("read", { action: "items", sessionId })).items[0].text).toBe("seq 200000")
  expect((await call("read", { action: "list" })).sessions).toMatchObject([{ sessionId }])
  expect((await call("send", { action: "message", sessionId })).error).toMatchObject({
    kind: "usage",
    message: expect.stringContaining("message"),
  })
  expect((await call("read", { action: "list", sessionId })).error.message).toContain("not sessionId")
})

test("a Worker cannot read an unrelated session, accept its own work, answer a permission or gain authority", async () => {
  const home = new TestHome()
  const unrelated = await home.launch("shell", "true")
  const root = await home.launch(home.puppet(), showServer)
  const parent = await connectAs(home, root)
  expect(JSON.stringify(parent.tools).length).toBeLessThan(5000)
  const { sessionId, delegationId } = await parent.call("start", { action: "spawn", text: showServer })
  const worker = await connectAs(home, sessionId)

  for (const id of [unrelated, root])
    expect((await worker.call("read", { action: "items", sessionId: id })).error.kind).toBe("not_found")
  expect((await worker.call("read", { action: "list" })).sessions).toMatchObject([{ sessionId }])
  expect((await worker.call("start", { action: "spawn", text: "x", authorization: "yolo" })).error.kind).toBe(
    "authorization",
  )
  expect((await parent.call("delegations", { action: "submit", delegationId, text: "x" })).error).toBeDefined()
  expect((await worker.call("delegations", { action: "submit", text: "done" })).state).toBe("ready_for_review")
  expect((await worker.call("delegations", { action: "accept", delegationId, revision: 1 })).error.code).toBe(
    "worker_authority",
  )
  expect((await worker.call("send", { action: "report", text: "hello" })).targetSessionId).toBe(root)
  expect((await home.ok("sessions", "status", root)).pendingFollowUpCount).toBe(1)

  const below = await worker.call("start", { action: "spawn", agent: "shell", text: "touch escaped" })
  const [request] = (await home.wait(below.sessionId)).pending_requests
  const asWorker = (...args) => home.json(...args, { env: worker.env })
  expect((await asWorker("answer", below.sessionId, request.id, "allow")).code).toBe(4)
  expect((await asWorker("sessions", "authorization", "set", sessionId, "yolo")).code).toBe(4)
  expect((await asWorker("run", "shell", "true")).code).toBe(4)
  expect(existsSync(join(home.work, "escaped"))).toBe(false)

  await home.ok("kill", sessionId)
  expect((await asWorker("ps")).code).toBe(3)
})

test("a hosted parent's merge raises a permission request", async () => {
  const home = new RepositoryHome()
  const root = await home.launch(home.puppet(), showServer)
  const { call } = await connectAs(home, root)
  const { sessionId, delegationId } = await call("start", {
    action: "spawn",
    agent: "shell",
    text: "echo new > b.txt",
    workspace: "new-worktree",
  })
  await home.ok("answer", sessionId, (await home.wait(sessionId)).pending_requests[0].id, "allow")
  await home.wait(sessionId)

  const acceptAnd = async (answer) => {
    const accepting = call("delegations", { action: "accept", delegationId, revision: 1, merge: true })
    const [request] = (await home.wait(root)).pending_requests
    expect(request.details).toMatchObject({
      tool: "merge",
      paths: [join(home.work, "b.txt")],
      diff: expect.stringContaining("+new"),
    })
    await home.ok("answer", root, request.id, answer)
    return accepting
  }
  expect([(await acceptAnd("deny")).error.code, home.read("b.txt")]).toEqual(["merge_denied", "bee\n"])
  expect([(await acceptAnd("allow")).state, home.read("b.txt")]).toEqual(["accepted", "new\n"])
})
