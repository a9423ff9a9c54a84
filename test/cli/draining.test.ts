import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"

test("a stopping host refuses new work, takes answers and interrupts, and keeps what is queued", async () => {
  const home = await SessionHome.own()
  const pid = await home.hostPid()
  const warm = await home.finished(home.puppet(), script({ tell: "pid" }))
  const [agentPid] = await home.texts(warm)
  const [answered, interrupted] = [await home.held("echo finished"), await home.held()]
  await home.enqueue(answered, "echo queued")

  expect((await home.json("host", "stop", "--timeout-ms", 50)).code).toBe(7)
  const stop = home.start("host", "stop")
  for (const args of [
    ["run", "shell", "true"],
    ["send", warm, "more"],
    ["send", answered, "true", "--queue"],
  ]) {
    expect((await home.json(...args)).error.code).toBe("host_draining")
  }
  const [request] = (await home.wait(answered)).pending_requests
  await home.ok("answer", answered, request.id, "allow")
  expect(await home.wait(answered)).toMatchObject({ state: "completed", final: "finished\n" })
  expect(stop.code).toBeUndefined()
  await home.ok("kill", interrupted)
  expect((await stop.done).code).toBe(0)
  expect([isAlive(pid), isAlive(agentPid)]).toEqual([false, false])

  expect(await home.ok("sessions", "status", answered)).toMatchObject({
    state: "idle",
    queueState: "paused",
    queuePauseReason: "host_stopped",
    pendingFollowUpCount: 1,
  })
})

test("neither a warm agent, a spent --max-time nor a paused queue keeps an idle host alive", async () => {
  const home = await SessionHome.own({ config: { idleExitSeconds: 0.5 } })
  const watcher = home.start("watch", "--jsonl")
  await watcher.until(({ lines }) => lines.length > 0)
  const pid = await home.hostPid()
  const id = await home.finished(home.puppet(), script({ tell: "pid" }), { maxTimeMs: 3_600_000 })
  const [agentPid] = await home.texts(id)
  await home.call("queue-pause", { sessionId: id })
  await home.enqueue(id, "later")
  await watcher.kill()
  await eventually(() => !isAlive(pid))
  expect(isAlive(agentPid)).toBe(false)
})
