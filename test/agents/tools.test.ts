import { execFileSync } from "node:child_process"
import { describe, expect, test } from "vitest"
import { script } from "../support/home.ts"
import { eventually } from "../support/processes.ts"
import { agentHome, agents } from "./harness.ts"

describe.each(agents)("%s", (agent) => {
  test("calls Drover's tools across a kill of the host and a restart, with no Node process for them", async () => {
    const { home, model, tools } = await agentHome(agent)
    const task = script({ gate: "go" }, { say: "The Worker is done." })
    let worker
    const prompt = model.script(
      async () => {
        await home.crash()
        return tools.mcp("drover", "start", { action: "spawn", agent: home.puppet(), text: "first", wake: false })
      },
      async () => {
        worker = (await home.ok("sessions", "list")).sessions.find(({ sessionId }) => sessionId !== id).sessionId
        await home.wait(worker)
        await home.ok("send", worker, task)
        return tools.mcp("drover", "wait", { ids: [worker] })
      },
      { say: "Done." },
    )
    const id = await home.launch(agent, prompt)
    await eventually(() => home.received.includes(task))
    await home.event(id, "tool.started", ({ data }) => data.tool.endsWith("wait"))
    await home.ok("host", "restart")
    await home.crash()

    const rows = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).trim().split("\n")
    const table = rows.map((row) => /(\d+) +(\d+) (.*)/.exec(row))
    const below = (pid) => table.filter((row) => row[2] === pid).flatMap((row) => [row[3], ...below(row[1])])
    const commands = below(String(home.keepers.find(({ sessionId }) => sessionId === id).pid))
    expect(commands.filter((command) => /^cat$|drover\.cjs/.test(command))).toEqual(["cat", "cat"])

    home.open("go")
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Done." })
    const results = (await home.transcript(id)).filter(([kind]) => kind === "tool_result").map(([, text]) => text)
    expect(results).toEqual([expect.stringContaining(worker), expect.stringContaining("The Worker is done.")])
    expect((await home.ok("sessions", "list")).sessions).toHaveLength(2)
  })
})
