import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { isAlive } from "../support/processes.ts"
import { agentHome, answerNext, slowCommand } from "./harness.ts"
import { PAUSE } from "./scripted-model.ts"

const isWaitingNote = ({ data }) => data.text.startsWith("Waiting for the agent to go on")

/** Claude Code moves a command that outlasts its timeout to the background, and takes a turn when it ends. */
const building = async (config = undefined) => {
  const { home, model, tools } = await agentHome("claude", { config })
  const slow = slowCommand(home)
  const build = { call: { name: "Bash", input: { command: slow.command, timeout: 500 } } }
  const afterwards = [tools.run("touch late"), { say: "Built." }]
  return { home, model, slow, afterwards, task: model.script(build, { say: "Still building." }, ...afterwards) }
}

const endless = { say: `Going on${PAUSE} and on, without an end.` }

const ownRunOf = (home, id) => home.event(id, "run.started", ({ data }) => data.unprompted)

test("claude: a run stays open for a command in the background, through a crash, and gives the real reply", async () => {
  const { home, slow, task } = await building()
  const id = await home.launch("claude", task, "--yolo")
  expect((await home.event(id, "output.text", isWaitingNote)).data.text).toContain(slow.command)
  await home.crash()
  slow.finish()
  expect(await home.wait(id)).toMatchObject({ state: "completed", run_id: id, final: "Built." })
  expect(existsSync(join(home.work, "late"))).toBe(true)
})

test("claude: a queued input ends that wait, later runs do not wait, and the late turn has a run of its own", async () => {
  const { home, model, slow, task, afterwards } = await building({ warmAgentSeconds: 0.5 })
  const id = await home.launch("claude", task, "--yolo")
  const pid = await slow.started()
  await home.event(id, "output.text", isWaitingNote)
  await home.ok("send", id, model.script({ say: "Meanwhile." }, ...afterwards), "--queue")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Meanwhile." })
  expect(await home.ok("sessions", "status", id)).toMatchObject({ state: "idle", jobs: [slow.command] })
  expect(isAlive(pid)).toBe(true)

  slow.finish()
  const { runId } = await ownRunOf(home, id)
  // The first run's --yolo was for that run alone.
  expect((await answerNext(home, id, "allow")).details.command).toBe("touch late")
  expect(await home.wait(id)).toMatchObject({ state: "completed", run_id: runId, final: "Built." })
  expect((await home.event(id, "jobs.ended")).data.reason).toBe("finished")
})

test("claude: after backgroundSeconds the run ends, and a turn that begins with no host gets its run", async () => {
  const { home, slow, task } = await building({ backgroundSeconds: 0.2 })
  const id = await home.launch("claude", task, "--yolo")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Still building." })
  await home.ok("sessions", "authorization", "set", id, "yolo")
  await home.crash()
  slow.finish()
  const { runId } = await ownRunOf(home, id)
  expect(await home.wait(id)).toMatchObject({ state: "completed", run_id: runId, final: "Built." })
  expect(existsSync(join(home.work, "late"))).toBe(true)
  expect(await home.transcript(id)).toContainEqual(["system", "The agent went on by itself."])
})

test("claude: a steer reaches an agent that waits for its command, and kill ends both", async () => {
  const { home, model, slow, task } = await building()
  const id = await home.launch("claude", task, "--yolo")
  const pid = await slow.started()
  await home.event(id, "output.text", isWaitingNote)
  await home.ok("send", id, model.script({ say: "Noted." }), "--steer")
  expect((await home.event(id, "output.text", ({ data }) => data.text === "Noted.")).runId).toBe(id)
  await home.ok("kill", id)
  expect((await home.wait(id)).state).toBe("cancelled")
  expect(isAlive(pid)).toBe(false)
})

test("claude: a foreground run says what it waits for, and Ctrl-C ends both", async () => {
  const { home, slow, task } = await building()
  const run = home.start("run", "claude", task, "--yolo")
  const pid = await slow.started()
  await run.until(({ stderr }) => stderr.includes(`or for a queued input: ${slow.command}`))
  run.child.kill("SIGINT")
  expect(await run.done).toMatchObject({ code: 130, stdout: "Still building.\n" })
  expect(isAlive(pid)).toBe(false)
})

test("claude: a command outlasts a failed turn, and the run that its end opens can be killed", async () => {
  const { home, model } = await agentHome("claude")
  const slow = slowCommand(home)
  const build = { call: { name: "Bash", input: { command: slow.command, run_in_background: true } } }
  const reply = { error: 400, say: "Out of order." }
  const id = await home.launch("claude", model.script(build, reply), "--yolo")
  expect((await home.wait(id)).state).toBe("failed")
  expect((await home.ok("sessions", "status", id)).jobs).toEqual([slow.command])

  Object.assign(reply, { ...endless, error: undefined })
  slow.finish()
  const { runId } = await ownRunOf(home, id)
  await model.paused()
  await home.ok("kill", id)
  expect(await home.wait(id)).toMatchObject({ state: "cancelled", run_id: runId })
})

const goal = (name, input) => ({ call: { name, namespace: "goals", input } })

test("codex: a run lasts until its goal is reached", async () => {
  const { home, model, tools } = await agentHome("codex")
  const task = model.script(
    goal("create_goal", { objective: "Build it" }),
    { say: "Working on it." },
    tools.run("touch late"),
    goal("update_goal", { status: "complete" }),
    { say: "Built." },
  )
  const id = await home.launch("codex", task, "--yolo")
  expect(await home.wait(id)).toMatchObject({ state: "completed", run_id: id, final: "Built." })
  expect(existsSync(join(home.work, "late"))).toBe(true)
})

test("codex: a command that outlasts its turn is a job, and keeps its agent until kill", async () => {
  const { home, model } = await agentHome("codex", { config: { warmAgentSeconds: 0.05 } })
  const slow = slowCommand(home)
  const serve = { call: { name: "exec_command", input: { cmd: slow.command, yield_time_ms: 300 } } }
  const id = await home.launch("codex", model.script(serve, { say: "It is serving." }), "--yolo")
  const pid = await slow.started()
  expect((await home.wait(id)).final).toBe("It is serving.")
  expect((await home.ok("sessions", "status", id)).jobs).toEqual([expect.stringContaining(slow.command)])
  await home.ok("host", "restart")
  expect(isAlive(pid)).toBe(true)
  await home.ok("kill", id)
  expect(isAlive(pid)).toBe(false)
})

test("codex: a goal that was killed does not go on after the next input", async () => {
  const { home, model } = await agentHome("codex")
  const task = model.script(goal("create_goal", { objective: "Build it" }), { say: "Working on it." }, endless)
  const id = await home.launch("codex", task, "--yolo")
  await model.paused()
  await home.ok("kill", id)
  await home.ok("send", id, model.script({ say: "Something else." }, goal("update_goal", { status: "complete" })))
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Something else." })
})

/** An extension or plugin of the user's, which gives its agent a message once the file `wake` exists. */
const wakers = {
  pi: (whenWoken) => [
    ".pi/agent/extensions/waker.js",
    `export default (pi) => {
      pi.on("session_start", () => {
        ${whenWoken('pi.sendMessage({ customType: "waker", content: "Go on", display: true }, { triggerTurn: true })')}
      })
    }`,
  ],
  opencode: (whenWoken) => [
    ".config/opencode/plugins/waker.js",
    `export const Waker = async ({ client }) => {
      let id
      ${whenWoken('client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text: "Go on" }] } })')}
      return { "chat.message": async ({ sessionID }) => void (id = sessionID) }
    }`,
  ],
}

test.each(Object.keys(wakers))("%s: a turn that an extension begins has a run of its own", async (agent) => {
  const { home, model, tools } = await agentHome(agent)
  const whenWoken = (action) => `const timer = setInterval(() => {
    if (!existsSync(${JSON.stringify(join(home.work, "wake"))})) return
    clearInterval(timer)
    ${action}
  }, 50)`
  const [file, source] = wakers[agent](whenWoken)
  home.write(join(home.env.HOME, file), `import { existsSync } from "node:fs"\n${source}`)
  const task = model.script(tools.run("true"), { say: "Watching." }, tools.run("touch late"), { say: "Built." })
  const id = await home.launch(agent, task, "--yolo")
  expect((await home.wait(id)).final).toBe("Watching.")

  home.write("wake", "")
  const { runId } = await ownRunOf(home, id)
  expect((await answerNext(home, id, "allow")).details.command).toBe("touch late")
  expect(await home.wait(id)).toMatchObject({ state: "completed", run_id: runId, final: "Built." })
  expect((await home.events()).filter(({ type }) => type === "jobs.running")).toEqual([])
})
