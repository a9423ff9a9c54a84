import { expect, test } from "vitest"
import { agentHome } from "./harness.ts"

test("a key that Claude Code reads, runs and repeats is masked, and the agent itself has the real one", async () => {
  const { home, model, tools } = await agentHome("claude")
  const key = "sk-live-7Hq2mZx9Rt4Vw8YsAb3Cd5Ef"
  home.env.SERVICE_KEY = key
  // The title of the second call is cut inside the key.
  const steps = [tools.run("printenv SERVICE_KEY"), tools.run(`echo ${".".repeat(175)} ${key}`)]
  const id = await home.launch(
    "claude",
    model.script(...steps, { think: `Is it ${key}?`, say: `It is ${key}.` }),
    "--yolo",
  )
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "It is [secret:SERVICE_KEY]." })
  expect(await home.transcript(id)).toContainEqual(["tool_result", "[secret:SERVICE_KEY]"])
  expect(JSON.stringify(await home.events(id))).not.toContain(key.slice(0, 10))
  expect(model.requests[1]).toContain(key)
})

test("a send with another CLAUDE_CONFIG_DIR fails, and the next one resumes", async () => {
  const { home, model } = await agentHome("claude")
  const id = await home.launch("claude", model.script({ say: "Remember the heron." }))
  await home.wait(id)
  await home.ok("send", id, "more", { env: { CLAUDE_CONFIG_DIR: home.folder("other") } })
  expect(await home.wait(id)).toMatchObject({ state: "failed", error: { code: "not_resumable" } })
  expect((await home.ok("clean", "--older-than", "0s", "--apply")).removed.sessionIds).toEqual([])
  await home.ok("send", id, model.script({ say: "I do." }))
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "I do." })
  expect(model.requests.at(-1)).toContain("Remember the heron.")
})
