import { readdirSync } from "node:fs"
import { describe, expect, test } from "vitest"
import { isAlive } from "../support/processes.ts"
import { agentHome, agents, pendingRequest, slowCommand } from "./harness.ts"
import { PAUSE } from "./scripted-model.ts"

const steer = (home, id, text) => home.ok("sessions", "steer", id, "--expected-run", id, "--text", text)
const occurrences = (text, part) => text.split(part).length - 1

describe.each(agents)("%s", (agent) => {
  test("a steer during a tool is delivered only once the model gets it", async () => {
    const { home, model, tools } = await agentHome(agent)
    const slow = slowCommand(home)
    const id = await home.launch(agent, model.script(tools.run(slow.command)), "--yolo")
    await slow.started()
    const turnAround = model.script({ say: "Turned around." })
    expect((await steer(home, id, "One thing.")).receipt.delivery).toBe("queued")
    await steer(home, id, turnAround)
    expect((await home.transcript(id)).map(([kind]) => kind)).toEqual(["user_message", "tool_call"])

    slow.finish()
    expect(await home.wait(id)).toMatchObject({ run_id: id, state: "completed", final: "Turned around." })
    const items = await home.transcript(id)
    expect(items[2][0]).toBe("tool_result")
    expect(items.filter(([kind]) => kind === "user_message").slice(1)).toEqual([
      ["user_message", "One thing."],
      ["user_message", turnAround],
    ])
    expect(["One thing.", turnAround].map((text) => occurrences(model.requests.at(-1), text))).toEqual([1, 1])
  })

  test("a steer during the final text is answered in the same run", async () => {
    const { home, model } = await agentHome(agent)
    const id = await home.launch(agent, model.script({ say: `This is nearly all ${PAUSE} that I have to say to you.` }))
    await model.paused()
    const more = model.script({ say: "And one thing more." })
    await steer(home, id, more)
    model.release()
    expect(await home.wait(id)).toMatchObject({ run_id: id, state: "completed", final: "And one thing more." })
    expect((await home.transcript(id)).slice(1)).toEqual([
      ["assistant_message", expect.stringContaining("This is nearly")],
      ["user_message", more],
      ["assistant_message", "And one thing more."],
    ])
  })

  test("a cancel ends the command and returns a waiting steer, which then reaches the model once", async () => {
    const { home, model, tools } = await agentHome(agent)
    const slow = slowCommand(home)
    const task = model.script(tools.run(slow.command))
    const id = await home.launch(agent, task, "--yolo")
    const pid = await slow.started()
    const waiting = model.script({ say: "Heard at last." })
    await steer(home, id, waiting)
    await home.ok("kill", id)
    expect(await home.wait(id)).toMatchObject({ state: "cancelled", queue: { state: "paused", pending: 1 } })
    expect(isAlive(pid)).toBe(false)
    expect(readdirSync(home.work).sort()).toEqual(["slow.sh", "started"])
    expect(model.requests.join()).not.toContain(waiting)

    await home.ok("sessions", "queue", "resume", id)
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Heard at last." })
    expect([task, waiting].map((text) => occurrences(model.requests.at(-1), text))).toEqual([1, 1])
  })

  test("a cancel closes an open permission request, and the model is not called again", async () => {
    const { home, model, tools } = await agentHome(agent)
    const id = await home.launch(agent, model.script(tools.run("touch a"), { say: "I went on." }))
    await pendingRequest(home, id)
    await home.ok("kill", id)
    expect(await home.wait(id)).toMatchObject({ state: "cancelled", pending_requests: [] })
    expect(model.requests).toHaveLength(1)
  })
})
