import { describe, expect, test } from "vitest"
import { agentHome, agents } from "./harness.ts"
import { PAUSE, tokensPerCall } from "./scripted-model.ts"

const tokensOf = (calls) => ({ input_tokens: calls * tokensPerCall.input, output_tokens: calls * tokensPerCall.output })

describe.each(agents)("%s", (agent) => {
  test("streams reasoning, text and tools into one transcript, and counts each run's own usage", async () => {
    const { home, model, tools } = await agentHome(agent)
    const steps = [
      { think: "I should look first.", say: "Looking.", ...tools.run("echo $((6 * 7))") },
      { say: `The first half is here. ${PAUSE} Then \u2028 comes the rest.` },
    ]
    const task = model.script(...steps)
    const run = home.start("run", agent, task, "--yolo")
    await run.until(({ stdout }) => stdout.includes("The first half"))
    await model.paused()
    model.release()
    expect((await run.done).code).toBe(0)
    const [{ session_id: id }] = (await home.json("ps")).lines
    expect(await home.transcript(id)).toEqual([
      ["user_message", task],
      ["reasoning", steps[0].think],
      ["assistant_message", "Looking."],
      ["tool_call", expect.stringContaining("echo $((6 * 7))")],
      ["tool_result", expect.stringMatching(/^42\s*$/)],
      ["assistant_message", steps[1].say],
    ])
    const { usage_total: first } = await home.wait(id)
    expect(first).toMatchObject({ ...tokensOf(2), cost_usd: agent === "codex" ? null : expect.any(Number) })

    const oneCall = { ...tokensOf(1), cost_usd: first.cost_usd && expect.closeTo(first.cost_usd / 2, 8) }
    await home.ok("send", id, model.script({ say: "Warm." }))
    expect(await home.wait(id)).toMatchObject({ final: "Warm.", usage_total: oneCall })
    await home.ok("host", "stop")
    await home.ok("send", id, model.script({ say: "Resumed." }))
    expect(await home.wait(id)).toMatchObject({ final: "Resumed.", usage_total: oneCall })
    for (const earlier of [task, "Looking.", "Warm."]) expect(model.requests.at(-1)).toContain(earlier)
  })

  test("keeps a reply of two million characters whole", async () => {
    const { home, model } = await agentHome(agent)
    const say = Array.from({ length: 200_000 }, (_, index) => `é${String(index).padStart(8, "0")}.`).join("")
    const { state, final } = await home.wait(await home.launch(agent, model.script({ say })))
    expect([state, final.length, final === say]).toEqual(["completed", 2_000_000, true])
  })

  test("fails a run with the model's error or with how to sign in, and the session goes on", async () => {
    const { home, model } = await agentHome(agent)
    const id = await home.launch(agent, model.script({ error: 400, say: "The model is out of order" }))
    expect(await home.wait(id)).toMatchObject({
      state: "failed",
      error: { code: "agent_error", message: expect.stringContaining("The model is out of order") },
    })
    await home.ok("send", id, model.script({ error: 401, say: "The key is wrong" }))
    expect((await home.wait(id)).error).toMatchObject({
      code: "authentication_required",
      message: expect.stringMatching(`Sign in with: ${agent} (auth )?login`),
    })
    await home.ok("send", id, model.script({ say: "Mended." }))
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: "Mended." })
  })

  test("fails a run whose reply is cut at the output limit, and keeps the text", async () => {
    const { home, model } = await agentHome(agent)
    const id = await home.launch(agent, model.script({ say: "The first half", finishReason: "length" }))
    expect(await home.wait(id)).toMatchObject({
      state: "failed",
      error: { code: "agent_error", message: expect.stringMatching(/output.(limit|token)/) },
    })
    expect(await home.transcript(id)).toContainEqual(["assistant_message", "The first half"])
  })

  test("records a summary when the agent compacts a full context", async () => {
    const { home, model, tools } = await agentHome(agent)
    const id = await home.launch(agent, model.script({ say: "Some history. ".repeat(10_000) }))
    await home.wait(id)
    await home.ok(
      "send",
      id,
      model.script({ ...tools.run("true"), inputTokens: 990_000 }, { say: "A short summary." }),
      "--yolo",
    )
    expect(await home.wait(id)).toMatchObject({ state: "completed" })
    const summaries = (await home.transcript(id)).filter(([kind]) => kind === "summary")
    const text = agent === "codex" ? "Codex compacted the conversation." : "A short summary."
    expect(summaries).toEqual([["summary", expect.stringContaining(text)]])
  })
})
