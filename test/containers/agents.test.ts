import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, onTestFinished, test } from "vitest"
import { programs, setUpProgram } from "../agents/programs.ts"
import { PAUSE, ScriptedModel } from "../agents/scripted-model.ts"
import { killAndAwaitHost } from "../keepers/kept-home.ts"
import { eventually } from "../support/processes.ts"
import { containedHome, processesWith } from "./harness.ts"

// The conformance suite's recovery and settings cases look for the host's descendants, the user's own history files and
// Drover's MCP tools. A contained agent has none of those, and these are the counterparts.

const withClaude = async (kind, own = {}) => {
  const model = await ScriptedModel.start()
  onTestFinished(() => model.stop())
  const made = await containedHome(kind)
  const { home, keys } = made
  const { HOME, PATH, TMPDIR, ...env } = setUpProgram("claude", join(home.path, "logins/claude"), model.url)
  Object.assign(home.env, env)
  const network = kind === "docker" ? "host" : undefined
  home.define("claude", { runner: "claude", authorization: "yolo", env: Object.keys(env), network, ...keys, ...own })
  return { ...made, model, run: programs.claude.tools.run }
}

describe.each(["docker", "e2b"])("claude in %s", (kind) => {
  test("goes on through a kill of the host in a tool, and a restart in mid-reply", async () => {
    const { home, model, run, inWork } = await withClaude(kind)
    const tail = `tail -f /dev/null ${home.work}/none`
    const reply = `This is nearly all ${PAUSE} that I have to say to you.`
    home.write("slow.sh", `echo once >>ran; ${tail}; true`)
    const id = await home.launch("claude", model.script(run("sh slow.sh"), { say: reply }))
    await home.event(id, "tool.started")
    const [pid] = await eventually(() => processesWith(` ${tail}`).length > 0 && processesWith(` ${tail}`))
    await killAndAwaitHost(home)
    expect(processesWith(` ${tail}`)).toEqual([pid])
    process.kill(pid)

    await model.paused()
    await home.ok("host", "restart")
    model.release()
    expect(await home.wait(id)).toMatchObject({ run_id: id, state: "completed", final: reply })
    expect([readFileSync(inWork("ran"), "utf8"), model.requests.length]).toEqual(["once\n", 2])
  })

  test("resumes with its history after its keeper died in a tool, and is not resumable once that is gone", async () => {
    const { home, model, run, send } = await withClaude(kind)
    const tail = `tail -f /dev/null ${home.work}/none`
    const task = model.script(run(tail))
    const id = await home.launch("claude", task)
    await home.event(id, "tool.started")
    await eventually(() => processesWith(` ${tail}`).length > 0)
    await home.crashWithKeepers()
    expect((await home.wait(id)).error.code).toBe("host_lost")
    expect(processesWith(tail)).toEqual([])
    expect((await send(id, model.script({ say: "Back." }))).final).toBe("Back.")
    expect(model.requests.at(-1)).toContain(task)

    // It saves its history again as it ends, so the folder is made useless rather than removed.
    await send(id, model.script(run("rm -r ~/.claude/projects && touch ~/.claude/projects")))
    await home.ok("host", "stop")
    expect((await send(id, "more")).error.code).toBe("not_resumable")
  })

  test("gets its model, an attachment and an MCP server with its secret", async () => {
    const given = { command: ["node", join(import.meta.dirname, "../agents/mcp-server.ts")], env: ["SECRET"] }
    const { otherModel, tools } = programs.claude
    const { home, model, run } = await withClaude(kind, { model: otherModel, mcpServers: { given } })
    const notes = home.write(join(home.root, "notes.txt"), "The tide is out.")
    const readNotes = (request) => run(`cat ${/[^\s"]+\/notes\.txt/.exec(JSON.stringify(request.messages))}`)
    const task = model.script(readNotes, tools.mcp("given", "prove", { word: "given" }))
    const id = await home.launch("claude", task, "--attach", notes, { env: { SECRET: "it's $x" } })
    expect((await home.wait(id)).state).toBe("completed")
    expect((await home.transcript(id)).flatMap(([type, text]) => (type === "tool_result" ? text : []))).toEqual([
      "The tide is out.",
      `given ${createHash("sha256").update("it's $x").digest("hex")}`,
    ])
    expect(JSON.parse(model.requests.at(-1)).model).toBe(otherModel)
    expect(model.requests.at(-1)).not.toContain("mcp__drover")
  })

  test("shares a renewed login with other sessions, and nothing else of its home", async () => {
    const { home, model, run } = await withClaude(kind)
    const login = home.write(join(home.path, "logins/claude/.claude/.credentials.json"), '{"token":"first"}')
    const outputOf = async (command) => {
      const id = await home.launch("claude", model.script(run(command)))
      await home.wait(id)
      return (await home.transcript(id)).find(([type]) => type === "tool_result")[1]
    }
    const own = "~/.claude/.credentials.json"
    expect(await outputOf(`cat ${own}; echo '{"token":"second"}' >${own}; touch ~/private`)).toContain("first")
    expect(JSON.parse(readFileSync(login, "utf8"))).toEqual({ token: "second" })
    expect(await outputOf(`cat ${own}; test -e ~/private || echo apart; echo broken >${own}`)).toMatch(/second.*apart/s)
    expect(JSON.parse(readFileSync(login, "utf8"))).toEqual({ token: "second" })
  })
})
