import { rmSync } from "node:fs"
import { expect, onTestFinished, test } from "vitest"
import { offerEngineSocket } from "../support/engine-socket.ts"
import { script } from "../support/home.ts"
import { boundary, grant, launch, ownerOf, saying, servingHome } from "./profiles.ts"

const asks = { permission: { title: "Run", kind: "execute" } }

const lower = (home, { name }, cap) =>
  home.ok("access", "profiles", "update", name, "--all", "--capability", "sessions:read", "--authorization", cap)

const modeOf = async (home, id) => (await home.ok("sessions", "status", id)).authorization

/** The credential that a puppet's first step told. */
const credentialOf = async (home, id) => {
  const [{ env }] = JSON.parse(atob((await home.event(id, "output.text")).data.text)).mcpServers
  return { authorization: `Bearer ${env.find(({ name }) => name === "DROVER_CREDENTIAL").value}` }
}

test("a grant serves the owner under deny-unapproved, and not a profile that is capped there", async () => {
  const home = await servingHome()
  const id = await home.launch("shell", "echo granted")
  await home.ok("answer", id, (await home.wait(id)).pending_requests[0].id, "allow", "--always")
  await home.wait(id)
  const sentBy = async (...flags) => {
    await home.ok("send", id, "echo granted", ...flags)
    return (await home.wait(id)).state
  }
  expect(await sentBy(...(await grant(home, { cap: "deny-unapproved" })).flags)).toBe("failed")
  expect(await sentBy(...(await grant(home, { cap: "ask-for-approval" })).flags)).toBe("completed")
  expect(await sentBy("--authorization", "deny-unapproved")).toBe("completed")
})

test("a lowered cap reaches the active run and its pending request, for good, and no other run", async () => {
  const home = await servingHome()
  const profile = await grant(home)
  const steps = script(asks, { gate: "lowered" }, asks, { gate: "raised" }, asks)
  const id = await home.launch(home.puppet(), steps, "--yolo", ...profile.flags)
  const bystander = await home.launch("shell", "cat", "--yolo")
  await home.event(id, "request.decided")
  await lower(home, profile, "ask-for-approval")
  home.open("lowered")
  home.open("raised")
  expect(await home.wait(id)).toMatchObject({ state: "needs_input" })
  await lower(home, profile, "yolo")
  expect([await modeOf(home, id), await modeOf(home, bystander)]).toEqual(["ask-for-approval", "yolo"])
  await lower(home, profile, "deny-unapproved")
  expect(await home.wait(id)).toMatchObject({ state: "completed" })
  const resolutions = (await home.events(id)).flatMap(({ data }) => data.resolution ?? [])
  expect(resolutions).toEqual(["allowed", "denied", "denied"])
})

const waysIn = {
  steer: async (home, profile, sessionId) => {
    await home.ok("send", sessionId, "cat")
    await home.ok("send", sessionId, "words", "--steer", ...profile.flags)
  },
  promotion: async (home, profile, sessionId) => {
    const { runId } = await ownerOf(home).ok("start", { sessionId, ...saying("cat") })
    const { followUpId } = await profile.ok("follow-up", { sessionId, ...saying("words") })
    await ownerOf(home).ok("promote", { sessionId, followUpId, expectedRunId: runId })
  },
  report: async (home, profile, sessionId) => {
    await profile.ok("report", { sessionId, targetId: sessionId, ...saying("words") })
    await home.ok("send", sessionId, "cat")
  },
}

test.each(Object.keys(waysIn))("a profile's %s ties the run to that profile's cap and its revocation", async (way) => {
  const home = await servingHome()
  home.define("free", { runner: "shell", authorization: "yolo" })
  const profile = await grant(home)
  const { sessionId } = await ownerOf(home).ok("create", { directory: home.work, agent: "free" })
  await waysIn[way](home, profile, sessionId)
  await home.event(sessionId, "request.decided")
  await lower(home, profile, "accept-edits")
  expect(await modeOf(home, sessionId)).toBe("accept-edits")
  expect((await home.ok("access", "profiles", "revoke", profile.name)).interruptedRunIds).toHaveLength(1)
})

test("raising the mode does not lift a steer above its author's cap", async () => {
  const home = await servingHome()
  const id = await home.launch("shell", "cat")
  await home.wait(id)
  await home.ok("send", id, "words", "--steer", ...(await grant(home, { cap: "ask-for-approval" })).flags)
  await home.ok("sessions", "authorization", "set", id, "yolo")
  expect(await modeOf(home, id)).toBe("ask-for-approval")
})

test("a lowered cap reaches a run's Workers and its agent's credential, also once the run is over", async () => {
  const home = await servingHome()
  const owner = ownerOf(home)
  const profile = await grant(home)
  const steps = script({ leakOpening: true }, { tool: "look" }, { gate: "done" })
  const id = await home.launch(home.puppet(), steps, "--yolo", ...profile.flags)
  const asAgent = await credentialOf(home, id)
  const spawn = () =>
    owner.attempt("spawn", { sessionId: id, agent: "shell", authorization: "yolo", ...saying("cat") }, asAgent)
  const worker = (await spawn()).outcome.sessionId
  await home.event(worker, "request.decided")

  await lower(home, profile, "deny-unapproved")
  expect(await modeOf(home, worker)).toBe("deny-unapproved")
  expect((await spawn()).error.code).toBe("authorization_above_cap")
  home.open("done")
  await home.wait(id)
  const { outcome } = await owner.attempt("message", { sessionId: id, ...saying(script(asks)) }, asAgent)
  expect(await boundary(home, outcome.runId)).toMatchObject({ state: "completed", final: "reject;" })
})

test("a profile's text stays out of a run that has the host's Docker", async () => {
  const home = await servingHome()
  // The engine does not answer during the test, so the run stays active without a container.
  const hold = home.write("hold", "")
  onTestFinished(() => rmSync(hold))
  home.configure({ containerEngine: ["sh", "-c", 'while [ -e "$0" ]; do sleep 0.1; done; exit 1', hold] })
  await offerEngineSocket(home)
  home.define("boxed", { runner: "shell", runtime: "docker", hostDocker: true, authorization: "yolo" })
  const owner = ownerOf(home)
  const profile = await grant(home)
  const sessionId = await home.launch("boxed", "cat", "--allow-host-docker")
  const environment = { inherited: home.env, allowHostDocker: true }
  const owners = await owner.ok("follow-up", { sessionId, ...saying("true"), environment })
  const theirs = await profile.ok("follow-up", { sessionId, ...saying("true") })
  const edit = async ({ followUpId }) => {
    const { queueRevision } = await owner.ok("queue-list", { sessionId })
    return profile.verdict("queue-edit", { sessionId, followUpId, queueRevision, ...saying("other words") })
  }
  const promote = (caller, { followUpId }) =>
    caller.verdict("promote", { sessionId, followUpId, expectedRunId: sessionId })
  const { sessionId: other } = await launch(home, profile, "true")

  expect(await edit(owners)).toBe("owner_only")
  expect(await edit(theirs)).toBe("allowed")
  expect(await profile.verdict("report", { sessionId: other, targetId: sessionId, ...saying("words") })).toBe(
    "owner_only",
  )
  expect(await home.json("send", sessionId, "words", "--steer", ...profile.flags)).toMatchObject({
    code: 4,
    error: { code: "owner_only", message: expect.stringContaining("the host's Docker") },
  })
  expect(await promote(profile, theirs)).toBe("owner_only")
  expect(await promote(owner, theirs)).toBe("environment_required")
  await home.ok("sessions", "queue", "resume", sessionId, "--allow-host-docker")
  expect(await edit(theirs)).toBe("owner_only")
})
