import { execFileSync } from "node:child_process"
import { readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { killAndAwaitHost } from "../keepers/kept-home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { agentHome, agents, answerNext, pendingRequest, slowCommand } from "./harness.ts"
import { programs } from "./programs.ts"
import { PAUSE, tokensPerCall } from "./scripted-model.ts"

const descendantsOf = (pid) => {
  const table = execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" }).trim().split("\n")
  const rows = table.map((row) => row.trim().split(/\s+/).map(Number))
  const family = new Set([pid])
  for (const member of family) for (const [child, parent] of rows) if (parent === member) family.add(child)
  return [...family].slice(1)
}

describe.each(agents)("%s", (agent) => {
  test.each([
    ["a kill of the host", killAndAwaitHost],
    ["host restart", (home) => home.ok("host", "restart")],
  ])("one turn goes on through %s at a permission, in a tool and in mid-reply", async (_, replaceHost) => {
    const { home, model, tools } = await agentHome(agent)
    const slow = slowCommand(home)
    const reply = `This is nearly all ${PAUSE} that I have to say to you.`
    const id = await home.launch(agent, model.script(tools.run(`echo once >>ran; ${slow.command}`), { say: reply }))
    const request = await pendingRequest(home, id)
    await replaceHost(home)
    expect(await answerNext(home, id, "allow")).toEqual(request)

    const command = await slow.started()
    await replaceHost(home)
    expect(isAlive(command)).toBe(true)
    slow.finish()

    await model.paused()
    await replaceHost(home)
    model.release()
    expect(await home.wait(id)).toMatchObject({ run_id: id, state: "completed", final: reply })
    const kinds = (await home.transcript(id)).map(([kind]) => kind)
    expect(kinds).toEqual(["user_message", "tool_call", "tool_result", "assistant_message"])
    expect([readFileSync(join(home.work, "ran"), "utf8"), model.requests.length]).toEqual(["once\n", 2])
  })

  test("after the host and its keeper are killed in a tool, the next host leaves no process and resumes with the history", async () => {
    const { home, model, tools } = await agentHome(agent)
    const slow = slowCommand(home)
    const task = model.script(tools.run(slow.command))
    const id = await home.launch(agent, task, "--yolo")
    const command = await slow.started()
    await home.event(id, "tool.started")
    const pids = descendantsOf(home.keepers[0].pid)
    expect(pids).toContain(command)

    await home.crashWithKeepers()
    expect(await home.wait(id)).toMatchObject({ state: "failed", error: { code: "host_lost" } })
    expect(pids.filter(isAlive)).toEqual([])
    await home.ok("send", id, model.script({ say: "Back again." }))
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Back again." })
    expect(model.requests.at(-1)).toContain(task)
  })

  test("resumes once its idle process has gone, and fails as not_resumable once its context has", async () => {
    const { home, model } = await agentHome(agent, { config: { warmAgentSeconds: 1 } })
    const id = await home.launch(agent, model.script({ say: "Remember the heron." }))
    await home.wait(id)
    const pids = home.keepers.flatMap(({ pid }) => [pid, ...descendantsOf(pid)])
    await eventually(() => !pids.some(isAlive))
    await home.ok("send", id, model.script({ say: "I do." }))
    expect(await home.wait(id)).toMatchObject({ final: "I do.", usage_total: { input_tokens: tokensPerCall.input } })
    expect(model.requests.at(-1)).toContain("Remember the heron.")

    await home.ok("host", "stop")
    rmSync(join(home.env.HOME, programs[agent].history), { recursive: true })
    const calls = model.requests.length
    await home.ok("send", id, "more")
    expect(await home.wait(id)).toMatchObject({ state: "failed", error: { code: "not_resumable" } })
    expect(model.requests).toHaveLength(calls)
  })
})
