import { execFileSync, spawnSync } from "node:child_process"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { builtCli, script, TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { connect, connectAs, showServer } from "./mcp-client.ts"
import { RepositoryHome } from "./repository.ts"

const hosted = async (home = new TestHome()) => {
  const root = await home.launch(home.puppet(), showServer)
  return { home, root, ...(await connectAs(home, root)) }
}

const processes = () =>
  execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,args="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((row) => /(\d+) +(\d+) (.*)/.exec(row))
    .map(([, pid, parent, args]) => ({ pid: Number(pid), parent: Number(parent), args }))

const hostsServed = (home) => readFileSync(join(home.path, "host.log"), "utf8").match(/ is serving /g).length

const outages = {
  "a kill of the host": (home) => home.crash(),
  "host restart": (home) => home.ok("host", "restart"),
}

describe("a hosted agent's MCP server", () => {
  test("is two cats, which end with their client and leave no file", async () => {
    const { home, client, pid, env } = await hosted()
    const all = processes()
    const own = all.filter((one) => one.pid === pid || one.parent === pid)
    expect(own.map(({ args }) => args)).toEqual(["cat", "cat"])
    expect(JSON.stringify(all)).not.toContain(env.DROVER_CREDENTIAL)
    expect(spawnSync("grep", ["-rlsF", env.DROVER_CREDENTIAL, home.root], { encoding: "utf8" }).stdout).toBe("")

    await client.close()
    await eventually(() => !own.some((one) => isAlive(one.pid)))
    const keepers = join(home.path, "keepers")
    expect(readdirSync(join(keepers, `${home.keepers[0].keeperId}.tools`)).sort()).toEqual(["door", "server.sh"])
    await home.ok("host", "stop", "--force")
    expect(readdirSync(keepers)).toEqual([])
  })

  test("can be started many times at once, in a home with an awkward name, with no PATH", async () => {
    const { home, root, command, args, env } = await hosted(new TestHome({ name: `a $b 'c" ${"d".repeat(100)}` }))
    const server = { command, args, env: { ...env, PATH: "" } }
    const clients = await Promise.all([1, 2, 3, 4].map(() => connect(home, server)))
    await clients.pop().client.close()
    for (const { call } of clients)
      expect((await call("read", { action: "list" })).sessions).toMatchObject([{ sessionId: root }])
  })

  test("gives nothing to a client that lacks the credential", async () => {
    const { home, command, args, env } = await hosted()
    for (const DROVER_CREDENTIAL of [`${env.DROVER_CREDENTIAL}x`, ""])
      await expect(connect(home, { command, args, env: { DROVER_CREDENTIAL } })).rejects.toThrow(/credential is not/)
  })

  test("carries a large message whole, refuses bad input clearly, and goes on after a cancel", async () => {
    const { home, root, call, client } = await hosted()
    const text = "é\u2028😀\n".repeat(30_000)
    const { sessionId } = await call("start", { action: "spawn", text, wake: false })
    await home.wait(sessionId)
    expect(home.received.at(-1)).toContain(text.trim())

    expect((await call("start", { action: "spawn", text: "x".repeat(30e6) })).error.code).toBe("input_too_large")
    expect((await call("start", { action: "spawn", text: "x", idempotencyKey: "" })).error.message).toContain("key")
    expect((await call("wait", { ids: [root], timeoutMs: "soon" })).error.message).toContain("timeoutMs")
    expect((await call("nothing", {})).error.code).toBe("operation_not_found")

    const cancel = new AbortController()
    const waiting = client.callTool({ name: "wait", arguments: { ids: [root] } }, { signal: cancel.signal })
    await client.ping()
    cancel.abort()
    await expect(waiting).rejects.toThrow()
    expect((await call("read", { action: "list" })).sessions).toHaveLength(2)
  })
})

describe.each(Object.entries(outages))("across %s", (_, outage) => {
  test("a wait in flight and a call in the gap are answered by the next host", async () => {
    const { home, call } = await hosted()
    const task = script({ gate: "go" }, { say: "done" })
    const { sessionId } = await call("start", { action: "spawn", text: "first", wake: false })
    await home.wait(sessionId)
    await call("send", { action: "message", sessionId, text: task })
    await eventually(() => home.received.includes(task))
    const waiting = call("wait", { ids: [sessionId] })
    await call("read", { action: "list" })

    await outage(home)
    expect((await call("read", { action: "list" })).sessions).toHaveLength(2)
    home.open("go")
    expect((await waiting).snapshots).toMatchObject([{ state: "completed", final: "done" }])
    expect(hostsServed(home)).toBe(2)
  })

  test("each of a stream of commands acts once", async () => {
    const { home, call } = await hosted()
    const { sessionId } = await call("start", { action: "spawn", text: "first", wake: false })
    const sent = []
    let isOver = false
    const send = async () => {
      while (!isOver) {
        const text = `note-${sent.length}`
        sent.push(text)
        expect((await call("send", { action: "message", sessionId, text })).error).toBeUndefined()
        if (sent.length % 16 === 0) await call("wait", { ids: [sessionId] })
      }
    }
    const sending = Promise.all([send(), send()])
    for (let round = 0; round < 3; round += 1) {
      const before = sent.length
      await Promise.race([sending, eventually(() => sent.length > before + 4)])
      await outage(home)
    }
    isOver = true
    await sending
    await home.ok("sessions", "wait", sessionId, "--condition", "idle")
    expect(home.received.filter((text) => text.startsWith("note-")).sort()).toEqual(sent.sort())
  })

  test("a merge that waits for a permission asks once and lands once", async () => {
    const { home, root, call } = await hosted(new RepositoryHome())
    const spawn = { action: "spawn", agent: "shell", text: "echo new >> b.txt", workspace: "new-worktree" }
    const { sessionId, delegationId } = await call("start", spawn)
    await home.ok("answer", sessionId, (await home.wait(sessionId)).pending_requests[0].id, "allow")
    await home.wait(sessionId)
    const accepting = call("delegations", { action: "accept", delegationId, revision: 1, merge: true })
    const [request] = (await home.wait(root)).pending_requests

    await outage(home)
    await home.ok("answer", root, request.id, "allow")
    expect(await accepting).toMatchObject({ state: "accepted" })
    expect(home.read("b.txt")).toBe("bee\nnew\n")
    expect((await home.events(root)).filter(({ type }) => type === "request.opened")).toHaveLength(1)
  })

  test("the agent's own drover commands go on, even those that may start no host", async () => {
    const home = new TestHome()
    const rights = ["read", "start", "message", "discover"].flatMap((name) => ["--capability", `sessions:${name}`])
    await home.ok("access", "profiles", "create", "mate", ...rights, "--project", ".", "--credential-store")
    const other = await home.launch(home.puppet(), script({ gate: "go" }, { say: "done" }))
    const drover = `${process.execPath} ${builtCli} --no-start --profile mate`
    const watch = `${drover} watch ${other} --from-start --jsonl | { read first; touch began; grep -c -m1 run.completed; }`
    const send = `${drover} send ${other} once --queue >sent 2>&1; echo sent $?`
    const id = await home.launch(
      "puppet",
      script({ together: [{ spawn: watch }, { later: [{ gate: "gap" }, { spawn: send }, { touch: "go" }] }] }),
    )
    await eventually(() => existsSync(join(home.work, "began")))

    await Promise.all([outage(home), home.open("gap")])
    await eventually(() => existsSync(join(home.puppetFolder, "go")))
    const { final } = await home.wait(id)
    expect(final.split("\n").sort(), readFileSync(join(home.work, "sent"), "utf8")).toEqual(["", "1", "sent 0"])
    await eventually(() => home.received.includes("once"))
    await home.wait(other)
    expect(home.received.filter((text) => text === "once")).toHaveLength(1)
  })
})

test("a credential holds on a new host that its keeper is slow to answer", async () => {
  const { home, root, env } = await hosted()
  const [keeper] = home.keepers
  process.kill(keeper.pid, "SIGSTOP")
  await home.ok("host", "restart")
  const asking = home.api("whoami", {}, { authorization: `Bearer ${env.DROVER_CREDENTIAL}` })
  await home.ok("status")
  process.kill(keeper.pid, "SIGCONT")
  expect(await asking).toMatchObject({ outcome: { sessionId: root } })
})

test("neither an agent's tools nor its commands start a host that was stopped on purpose", async () => {
  const { home, root, call, env } = await hosted()
  const stopping = home.start("host", "stop")
  await eventually(() => existsSync(join(home.path, "run/stopped")))
  const waiting = call("wait", { ids: [root] })
  expect((await call("read", { action: "list" })).sessions).toHaveLength(1)
  await home.crash()
  await stopping.done

  expect((await waiting).error.code).toBe("host_stopped")
  const spawn = { action: "spawn", text: "x" }
  const { error, idempotencyKey } = await call("start", spawn)
  expect(error.code).toBe("host_stopped")
  expect((await home.json("ps", { env })).stderr).toContain("host_stopped")
  expect(hostsServed(home)).toBe(1)

  await home.ok("host", "start")
  expect((await call("start", { ...spawn, idempotencyKey })).sessionId).toBeDefined()
})
