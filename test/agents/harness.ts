import { execFileSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { TestHome } from "../support/home.ts"
import { eventually } from "../support/processes.ts"
import { programs, setUpProgram } from "./programs.ts"
import { ScriptedModel } from "./scripted-model.ts"

export const agents = Object.keys(programs)

/**
 * A Drover home whose user has one real agent set up against a scripted model, and nothing else in the environment.
 * `home.launch(agent, model.script(tools.run("ls"), { say: "Done." }))` runs it.
 */
export const agentHome = async (agent, options = {}) => {
  const model = await ScriptedModel.start()
  onTestFinished(() => model.stop())
  const home = new TestHome(options)
  // A test that times out says nothing of how far the agent had come.
  onTestFinished(async ({ task }) => {
    if (task.result.state !== "fail") return
    const lines = (await home.events()).map(({ type, data }) => `${type} ${JSON.stringify(data).slice(0, 300)}`)
    console.error(lines.join("\n"))
  })
  Object.assign(home.env, setUpProgram(agent, home.env.HOME, model.url))
  return { home, model, tools: programs[agent].tools }
}

/** Waits for a session to ask one thing, and gives the request. */
export const pendingRequest = async (home, id) => {
  const snapshot = await home.wait(id)
  if (snapshot.pending_requests?.length !== 1) throw new Error(`Not one request: ${JSON.stringify(snapshot)}`)
  return snapshot.pending_requests[0]
}

/** Answers the one thing that a session asks, and gives the request. */
export const answerNext = async (home, id, answer) => {
  const request = await pendingRequest(home, id)
  await home.ok("answer", id, request.id, answer)
  return request
}

/** A shell command that runs until it is told to `finish`. `started` gives its pid, as seen from outside any sandbox. */
export const slowCommand = (home) => {
  const script = home.write("slow.sh", "touch started; until [ -e gate ]; do sleep 0.05; done")
  const findPid = () => {
    const rows = execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n")
    const row = rows.find((candidate) => candidate.trim().replace(/^\d+ +/, "") === `sh ${script}`)
    return Number.parseInt(row, 10)
  }
  return {
    command: `sh ${script}`,
    started: () => eventually(() => existsSync(join(home.work, "started")) && findPid()),
    finish: () => home.write("gate", ""),
  }
}

/** Changes a settings file in the user's home: `change` is laid over JSON, or put before TOML. */
export const changeSettings = (home, name, change) => {
  const file = join(home.env.HOME, name)
  const before = existsSync(file) ? readFileSync(file, "utf8") : ""
  home.write(
    file,
    typeof change === "string" ? `${change}\n${before}` : JSON.stringify({ ...JSON.parse(before || "{}"), ...change }),
  )
}
