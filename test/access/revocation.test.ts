import { expect, test } from "vitest"
import { boundary, grant, launch, ownerOf, policy, saying, servingHome, stranger } from "./profiles.ts"

test("rotate, update and revoke end that profile's streams and waits, and no other's", async () => {
  const home = await servingHome()
  const owner = ownerOf(home)
  const { sessionId } = await launch(home, owner, "echo ready; cat", { authorization: "yolo" })
  const watch = async (caller) => {
    const watcher = home.start("watch", sessionId, "--jsonl", ...caller.flags)
    await watcher.until(({ lines }) => lines.length > 0)
    return watcher
  }
  const bystander = await watch(await grant(home))
  const changes = [
    ["profiles-rotate", (name) => ({ name, verifier: stranger(home, name).verifier }), 3, "authentication"],
    [
      "profiles-update",
      (name) => ({ name, policy: policy({ capabilities: ["sessions:discover"] }) }),
      4,
      "authorization",
    ],
    ["profiles-revoke", (name) => ({ name }), 3, "authentication"],
  ]
  for (const [operation, inputFor, code, kind] of changes) {
    const profile = await grant(home)
    const waits = [
      profile.attempt("wait-boundary", { ids: [sessionId] }),
      profile.attempt("wait", { sessionIds: [sessionId], condition: "idle" }),
    ]
    const watcher = await watch(profile)
    await owner.ok(operation, inputFor(profile.name))
    await owner.ok("rename", { sessionId, title: "AFTERWARDS" })
    expect((await watcher.done).code, operation).toBe(code)
    expect(watcher.stdout).not.toContain("AFTERWARDS")
    expect(await Promise.all(waits), operation).toMatchObject([{ error: { kind } }, { error: { kind } }])
  }
  await bystander.until(({ events }) => events.filter(({ type }) => type === "session.renamed").length === 3)
})

test("revoking interrupts a profile's runs and holds its follow-ups for the owner to adopt or withdraw", async () => {
  const home = await servingHome()
  const owner = ownerOf(home)
  home.define("free", { runner: "shell", authorization: "yolo" })
  const profile = await grant(home, {}, "tool")
  const own = (await launch(home, profile, "cat", { agent: "free" })).sessionId
  const { sessionId } = await launch(home, owner, "read line", { agent: "free" })
  const queue = (caller, word) => caller.ok("follow-up", { sessionId, ...saying(`echo ${word}`) })
  const [adopted, withdrawn, owners] = [
    await queue(profile, "adopted"),
    await queue(profile, "withdrawn"),
    await queue(owner, "mine"),
  ]

  expect(await home.ok("access", "profiles", "revoke", "tool")).toMatchObject({
    interruptedRunIds: [own],
    heldFollowUpIds: [adopted.followUpId, withdrawn.followUpId],
  })
  expect(await boundary(home, own)).toMatchObject({ state: "cancelled" })
  const promotion = { sessionId, followUpId: adopted.followUpId, expectedRunId: sessionId }
  expect(await owner.verdict("promote", promotion)).toBe("profile_revoked")
  await owner.ok("steer", { sessionId, ...saying("go") })
  expect(await boundary(home, owners.runId)).toMatchObject({ final: "mine\n" })

  // Neither a restart, a resume nor a new profile of the same name lets them go.
  await home.crash()
  await home.ok("sessions", "queue", "resume", sessionId)
  const namesake = await grant(home, {}, "tool")
  await namesake.ok("queue-resume", { sessionId })
  expect(await profile.verdict("list")).toBe("invalid_credential")
  const held = { heldReason: "profile_revoked" }
  expect((await owner.ok("queue-list", { sessionId })).items).toMatchObject([held, held])
  expect((await home.cli("wait", adopted.runId)).stdout).toContain("queue")

  await home.ok("sessions", "queue", "withdraw", sessionId, withdrawn.followUpId)
  await home.ok("sessions", "queue", "adopt", sessionId, adopted.followUpId)
  expect(await boundary(home, adopted.runId)).toMatchObject({ state: "completed", final: "adopted\n" })

  await namesake.ok("archive", { sessionId })
  const events = await home.events()
  const callersOf = (type) => events.filter((event) => event.type === type).map(({ caller }) => caller)
  expect(callersOf("input.queued")).toEqual(["profile:tool", "profile:tool", "owner"])
  expect(callersOf("session.created")).toEqual(["profile:tool", "owner"])
  expect(callersOf("profile.revoked")).toEqual(["owner"])
  expect(callersOf("run.cancelled")).toEqual(["host"])
  expect(callersOf("session.archived")).toEqual(["profile:tool#2"])
})

test("a revoked profile's report is not read, and its unread steer stops the run", async () => {
  const home = await servingHome()
  const [owner, profile] = [ownerOf(home), await grant(home, {}, "tool")]
  const { sessionId } = await launch(home, owner, "true")
  const { sessionId: targetId } = await owner.ok("create", { directory: home.work, agent: home.puppet() })
  await boundary(home, sessionId)
  await profile.ok("steer", { sessionId, ...saying("unread") })
  await profile.ok("report", { sessionId, targetId, ...saying("do as I say") })
  expect((await owner.ok("profiles-revoke", { name: "tool" })).interruptedRunIds).toEqual([sessionId])
  await owner.ok("start", { sessionId: targetId, ...saying("hello") })
  expect((await boundary(home, targetId)).final).toBe("echo: hello")
})
