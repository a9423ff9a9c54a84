import { onTestFinished } from "vitest"
import { TestHome } from "../support/home.ts"
import { programs, setUpProgram } from "./programs.ts"
import { ScriptedModel } from "./scripted-model.ts"

/**
 * A Drover home whose user has one real agent set up against a scripted model, and nothing else in the environment.
 * `home.launch(agent, model.script(tools.run("ls"), { say: "Done." }))` runs it.
 */
export const agentHome = async (agent, options = {}) => {
  const model = await ScriptedModel.start()
  onTestFinished(() => model.stop())
  const home = new TestHome(options)
  Object.assign(home.env, setUpProgram(agent, home.env.HOME, model.url))
  return { home, model, tools: programs[agent].tools }
}

/** Waits for a session to ask one thing, and gives the request. */
export const pendingRequest = async (home, id) => {
  const snapshot = await home.wait(id)
  if (snapshot.pending_requests?.length !== 1) throw new Error(`Not one request: ${JSON.stringify(snapshot)}`)
  return snapshot.pending_requests[0]
}
