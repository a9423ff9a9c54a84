import { existsSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { isAlive } from "../support/processes.ts"
import { agentHome, agents, answerNext, slowCommand } from "./harness.ts"
import { programs } from "./programs.ts"
import { tokensPerCall } from "./scripted-model.ts"

/** Starts a run whose own reply is over while its sub-agent is still in a command. */
const withBackgroundWork = async (agent) => {
  const { home, model, tools } = await agentHome(agent)
  home.env.OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS = "1"
  const slow = slowCommand(home)
  const part = model.script(tools.run(slow.command), tools.run("touch late"), { say: "The part is done." })
  const id = await home.launch(agent, model.script(tools.delegate(part, true), { say: "It is under way." }), "--yolo")
  const pid = await slow.started()
  await home.event(id, "output.text", ({ data }) => data.text === "It is under way.")
  return { home, id, slow, pid }
}

describe.each(agents.filter((agent) => programs[agent].tools.delegate))("%s", (agent) => {
  test("a sub-agent's permission reaches the caller, its usage counts, and its text is not the reply", async () => {
    const { home, model, tools } = await agentHome(agent)
    const part = model.script(tools.run("touch made"), { say: "The part is done." })
    const id = await home.launch(agent, model.script(tools.delegate(part), { say: "All is done." }))
    expect((await answerNext(home, id, "allow")).details.command).toContain("touch made")
    expect(await home.wait(id)).toMatchObject({
      state: "completed",
      final: "All is done.",
      usage_total: { input_tokens: 4 * tokensPerCall.input },
    })
    expect(existsSync(join(home.work, "made"))).toBe(true)
  })

  test("a run lasts until its sub-agent in the background is done", async () => {
    const { home, id, slow } = await withBackgroundWork(agent)
    expect((await home.wait(id, "--timeout", 1)).state).toBe("timeout")
    slow.finish()
    expect((await home.wait(id)).state).toBe("completed")
    expect(existsSync(join(home.work, "late"))).toBe(true)
  })

  test("a cancel ends a sub-agent in the background", async () => {
    const { home, id, pid } = await withBackgroundWork(agent)
    await home.ok("kill", id)
    expect((await home.wait(id)).state).toBe("cancelled")
    expect(isAlive(pid)).toBe(false)
  })
})
