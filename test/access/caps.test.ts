import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { boundary, grant, launch, ownerOf, policy, saying, servingHome } from "./profiles.ts"

const ABOVE = "authorization_above_cap"

/** A session in yolo whose run ends when it is steered. */
const yoloSession = async (home) => {
  home.define("free", { runner: "shell", authorization: "yolo" })
  return (await launch(home, ownerOf(home), "read line", { agent: "free" })).sessionId
}

const finishRun = (home, sessionId) => ownerOf(home).ok("steer", { sessionId, ...saying("go") })

test("a cap holds for every run that a profile starts, whatever the session or the agent allows", async () => {
  const home = await servingHome()
  const sessionId = await yoloSession(home)
  await home.ok(
    "access",
    "profiles",
    "create",
    "plain",
    "--all",
    "--capability",
    "sessions:start",
    "--credential-store",
  )
  expect((await home.ok("access", "profiles", "list")).profiles).toMatchObject([{ cap: "ask-for-approval" }])
  const capped = await grant(home, { cap: "ask-for-approval" })

  const above = { directory: home.work, agent: "shell", authorization: "accept-edits", ...saying("true") }
  expect(await capped.verdict("launch", above)).toBe(ABOVE)
  expect(await capped.verdict("authorization-set", { sessionId, mode: "yolo" })).toBe(ABOVE)
  expect(await capped.verdict("authorization-clear", { sessionId })).toBe(ABOVE)
  const { runId } = await capped.ok("replace", { sessionId, expectedRunId: sessionId, ...saying("true") })
  expect(await boundary(home, runId)).toMatchObject({ state: "needs_input" })

  const own = (await launch(home, capped, "true", { agent: "free" })).sessionId
  expect(await boundary(home, own)).toMatchObject({ state: "needs_input" })
  await ownerOf(home).ok("authorization-set", { sessionId: own, mode: "yolo" })
  expect(await capped.ok("status", { sessionId: own })).toMatchObject({
    state: "needs_input",
    authorization: "ask-for-approval",
  })
})

test("text cannot get above its author's cap by steer, promote, edit or a cap that was lowered since", async () => {
  const home = await servingHome()
  const owner = ownerOf(home)
  const [capped, trusted] = [await grant(home, { cap: "ask-for-approval" }), await grant(home)]
  const queue = (caller, sessionId) => caller.ok("follow-up", { sessionId, ...saying("true") })
  const edit = async (caller, { sessionId, followUpId }) => {
    const { queueRevision } = await owner.ok("status", { sessionId })
    return caller.ok("queue-edit", { sessionId, followUpId, queueRevision, ...saying("echo edited") })
  }
  const ways = {
    queued: (sessionId) => queue(capped, sessionId),
    edited: async (sessionId) => {
      const entry = await queue(owner, sessionId)
      for (const editor of [capped, trusted, owner]) await edit(editor, entry)
      return entry
    },
    lowered: async (sessionId) => {
      const author = await grant(home)
      const entry = await queue(author, sessionId)
      await owner.ok("profiles-update", { name: author.name, policy: policy({ cap: "ask-for-approval" }) })
      return entry
    },
  }
  for (const [way, write] of Object.entries(ways)) {
    const sessionId = await yoloSession(home)
    const { followUpId, runId } = await write(sessionId)
    expect(await capped.verdict("steer", { sessionId, ...saying("words") })).toBe(ABOVE)
    for (const caller of [capped, trusted, owner])
      expect(await caller.verdict("promote", { sessionId, followUpId, expectedRunId: sessionId }), way).toBe(ABOVE)
    await finishRun(home, sessionId)
    expect(await boundary(home, runId), way).toMatchObject({
      state: "needs_input",
      pending_requests: [{ kind: "permission" }],
    })
  }

  const sessionId = await yoloSession(home)
  const { runId } = await queue(trusted, sessionId)
  await finishRun(home, sessionId)
  expect(await boundary(home, runId)).toMatchObject({ state: "completed" })
})

test("a profile gives work only to its agents", async () => {
  const home = await servingHome({ config: { defaultAgent: "shell" } })
  const profile = await grant(home, { agents: [home.puppet()] })
  const { sessionId } = await launch(home, ownerOf(home), "true")
  const { followUpId, queueRevision } = await ownerOf(home).ok("follow-up", { sessionId, ...saying("true") })
  const attempts = [
    ["create", { directory: home.work }],
    ["launch", { directory: home.work, agent: "shell", ...saying("true") }],
    ["message", { sessionId, ...saying("true") }],
    ["steer", { sessionId, ...saying("true") }],
    ["replace", { sessionId, expectedRunId: sessionId, ...saying("true") }],
    ["queue-edit", { sessionId, followUpId, queueRevision, ...saying("true") }],
  ]
  for (const attempt of attempts) expect(await profile.verdict(...attempt), attempt[0]).toBe("agent_not_allowed")
  expect(await profile.verdict("create", { directory: home.work, agent: "puppet" })).toBe("allowed")
})

test("answering questions and answering permissions are separate capabilities", async () => {
  const home = await servingHome()
  const [responder, approver] = [
    await grant(home, { capabilities: ["sessions:respond"] }),
    await grant(home, { capabilities: ["sessions:approve"] }),
  ]
  const steps = script({ form: { name: { type: "string" } } }, { permission: { title: "Run" } })
  const { sessionId } = await launch(home, ownerOf(home), steps, { agent: home.puppet() })
  for (const [refused, allowed] of [
    [approver, responder],
    [responder, approver],
  ]) {
    const [{ id: requestId }] = (await boundary(home, sessionId)).pending_requests
    const answer = { sessionId, requestId, response: { kind: "text", text: "allow" } }
    expect(await refused.verdict("requests-respond", answer)).toBe("capability_missing")
    expect(await allowed.verdict("requests-respond", answer)).toBe("allowed")
  }
})
