import { once } from "node:events"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { connect as dial } from "node:net"
import { join } from "node:path"
import { expect, onTestFinished, test, vi } from "vitest"
import { connect, DroverError, itemsOf, sessionOf, sessionsOf } from "../../dist/client.mjs"
import { throughLink } from "../../src/cli/client/socket-path.ts"
import { operationNames } from "../../src/domain/operations/index.ts"
import { repository } from "../support/build-programs.ts"
import { script } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { SessionHome } from "../support/session-home.ts"

const clientOf = async (home, options = {}) => {
  const drover = await connect({ env: home.env, ...options })
  onTestFinished(() => drover.close())
  return drover
}

const shell = (home, task, more = {}) => ({
  agent: "shell",
  task,
  directory: home.work,
  authorization: "yolo",
  ...more,
})

/** Reads on, and leaves the iterator open. */
const until = async (iterator, isIt, seen = []) => {
  do seen.push((await iterator.next()).value)
  while (!isIt(seen.at(-1)))
  return seen.at(-1)
}

const failureOf = (promise) => promise.then(expect.unreachable, (error) => error)

const READER = ["--capability", "sessions:discover", "--capability", "sessions:read", "--all", "--credential-store"]

test("every operation is a method, and a key acts once", async () => {
  const home = new SessionHome()
  const drover = await clientOf(home)
  const methods = Object.keys(drover).map((name) => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`))
  expect(methods.sort()).toEqual([...operationNames, "home", "run", "resume", "board", "session", "close"].sort())

  const input = shell(home, "echo once $A $HOME | tee -a log", { key: "nightly/1", env: { A: "a" } })
  const run = await drover.run(input)
  expect(await run.wait()).toMatchObject({ state: "completed", final: `once a ${home.env.HOME}\n` })
  expect(await drover.run(input)).toMatchObject({ runId: run.runId, key: "nightly/1", replayed: true })
  expect(readFileSync(join(home.work, "log"), "utf8")).toBe(`once a ${home.env.HOME}\n`)

  const error = await failureOf(drover.run({ ...input, task: "other" }))
  expect(error).toBeInstanceOf(DroverError)
  expect(error).toMatchObject({ kind: "conflict", code: "idempotency_key_reused", key: "nightly/1", retryable: false })
  expect(error.stack).toContain("client.test.ts")
  expect((await failureOf(drover.status({ sessionId: "dr_no" }))).code).toBe("session_not_found")
  expect((await failureOf(drover.list({ archive: true }))).code).toBe("invalid_request")

  const lines = []
  for await (const line of drover.export({ sessionId: run.sessionId, format: "jsonl" }))
    lines.push(JSON.stringify(line))
  const other = await clientOf(new SessionHome())
  const paths = [home.write("export.jsonl", `${lines.join("\n")}\n`)]
  expect(await other.import({ paths })).toMatchObject({ sessionsAdded: 1 })
})

test("clients of several homes and profiles share a process, however long a home's path is", async () => {
  const long = new SessionHome({ name: join("long ".repeat(40), "é".repeat(100)) })
  const short = await SessionHome.own()
  await short.ok("access", "profiles", "create", "reader", ...READER)
  const chdir = vi.spyOn(process, "chdir")
  onTestFinished(() => chdir.mockRestore())
  vi.stubEnv("DROVER_PROFILE", "of-another-program")
  const [first, second, reader] = await Promise.all([
    clientOf(long),
    clientOf(long, { home: short.path }),
    clientOf(short, { profile: "reader" }),
  ])
  const runs = await Promise.all([first.run(shell(long, "true")), second.run(shell(short, "true"))])
  const listed = await Promise.all([first, second, reader].map(async (client) => (await client.list()).sessions))
  expect(listed).toMatchObject([runs[0], runs[1], runs[1]].map(({ sessionId }) => [{ sessionId }]))
  expect((await failureOf(reader.run(shell(short, "true")))).code).toBe("capability_missing")
  expect(chdir).not.toHaveBeenCalled()

  const linked = throughLink(join(long.path, "run/host.sock"), (path) => ({ path, socket: dial(path) }))
  await once(linked.socket, "connect")
  linked.socket.destroy()
  expect(existsSync(join(linked.path, ".."))).toBe(false)
})

test("connect refuses what would act as the wrong caller, and starts no host when told not to", async () => {
  const home = new SessionHome()
  const codeOf = async (options) => (await failureOf(clientOf(home, options))).code
  expect(await codeOf({ start: false })).toBe("host_not_running")
  expect(await codeOf({ profil: "reader" })).toBe("invalid_usage")
  expect(await codeOf({ env: { ...home.env, DROVER_AGENT_RUN: "1" } })).toBe("owner_only")
  expect(existsSync(home.path)).toBe(false)
  for (const options of [{ profile: "" }, { profile: "nobody" }, { credentialFile: "" }])
    expect(await codeOf(options)).toBe("invalid_credential")
})

test("hostRestart returns once the host has gone, and a run and its wait go on under the next", async () => {
  const home = new SessionHome()
  const drover = await clientOf(home)
  const run = await drover.run(shell(home, "read line; echo $line"))
  const waiting = run.wait()
  await home.event(run.sessionId, "input.delivered")
  const pid = await home.hostPid()
  expect(await drover.hostRestart()).toEqual({ pid, replayed: false })
  await drover.steer({ sessionId: run.sessionId, message: { text: "on" } })
  expect(await waiting).toMatchObject({ state: "completed", final: "on\n" })
  expect(await home.hostPid()).not.toBe(pid)
})

test("a watch and a wait go on through a crash, with no gap and no repeat", async () => {
  const home = new SessionHome()
  const drover = await clientOf(home)
  const { cursor } = await drover.list()
  const watch = drover.watch({ after: cursor })
  const run = await drover.run(shell(home, "echo working; read never"))
  const waiting = run.wait()
  const seen = []
  await until(watch, ({ type }) => type === "output.text", seen)
  await home.crashWithKeepers()
  expect((await waiting).state).toBeDefined()
  await drover.rename({ sessionId: run.sessionId, title: "last" })
  await until(watch, ({ type }) => type === "session.renamed", seen)
  expect(seen).toEqual((await home.events()).slice(cursor.sequence, cursor.sequence + seen.length))

  const { pid } = await drover.hostStop({ force: true })
  expect((await failureOf(until(watch, () => false))).code).toBe("host_stopped")
  expect((await failureOf(drover.hostStatus())).code).toBe("host_not_running")
  await eventually(() => !isAlive(pid))

  await drover.hostStart()
  const stale = await failureOf(drover.watch({ after: { hostInstanceId: "host_other", sequence: 1 } }).next())
  expect(stale).toMatchObject({ kind: "resync_required", code: "resync_required" })
})

test("a signal ends a call and not its run, and cancel ends the run", async () => {
  const home = new SessionHome()
  const drover = await clientOf(home)
  const run = await drover.run(shell(home, "read never"))
  const { sessionId } = run
  const queued = await drover.resume({ sessionId, task: "touch never" })
  const stop = new AbortController()
  const { signal } = stop
  const calls = [run.wait({ signal }), drover.watch({ signal, types: ["session.erased"] }).next()].map(failureOf)
  expect((await run.wait({ timeoutMs: 50 })).state).toBe("timeout")
  stop.abort("enough")
  expect(await Promise.all([...calls, failureOf(drover.archive({ sessionId, signal }))])).toEqual(
    Array(3).fill("enough"),
  )
  expect(await drover.read({ sessionId })).toMatchObject({
    session: { archived: false },
    status: { activeRunId: sessionId },
  })

  await queued.cancel()
  expect(await drover.status({ sessionId })).toMatchObject({ activeRunId: sessionId, pendingFollowUpCount: 0 })
  await run.cancel()
  expect((await run.wait()).state).toBe("cancelled")
  await Promise.all([run.cancel(), queued.cancel()])
})

test("close lets the process exit, whatever is under way", async () => {
  const home = await SessionHome.own()
  const sessionId = await home.held()
  const program = `
    import { connect } from ${JSON.stringify(join(repository, "dist/client.mjs"))}
    const drover = await connect()
    const waiting = drover.wait({ sessionIds: ["${sessionId}"], condition: "idle" }).catch(({ name }) => name)
    await drover.watch({ afterSequence: 0 }).next()
    for await (const view of drover.session({ sessionId: "${sessionId}" })) await drover.close()
    console.log(await waiting, await drover.list().catch(({ message }) => message))`
  const { code, stdout, stderr } = await home.spawn(process.execPath, ["--input-type=module", "-e", program]).done
  expect([code, stdout, stderr]).toEqual([0, "AbortError The client is closed.\n", ""])
})

test("a loop that is left gives its connection back", async () => {
  const drover = await clientOf(new SessionHome())
  const held = () => readdirSync("/proc/self/fd").length
  const before = held()
  for (let count = 0; count < 30; count += 1) for await (const _ of drover.watch({ afterSequence: 0 })) break
  await eventually(() => held() < before + 5)
})

test("a session on a screen does not bring back a host that was stopped", async () => {
  const home = await SessionHome.own()
  const drover = await clientOf(home)
  const views = drover.session({ sessionId: await home.held() })
  await views.next()
  await drover.rename({ sessionId: (await drover.list()).sessions[0].sessionId, title: "watched" })
  await views.next()
  await drover.hostStop({ force: true })
  expect((await failureOf(until(views, () => false))).code).toBe("host_stopped")
  expect((await home.ok("status")).state).toBe("not-running")
})

test("the board and a session follow a run as it streams, through a crash and an erasure", async () => {
  const home = new SessionHome()
  const drover = await clientOf(home)
  const boards = drover.board()
  expect(sessionsOf((await boards.next()).value)).toEqual([])
  const task = script({ gate: "go" }, { say: "Hel" }, { gate: "on" }, { say: "lo" }, { permission: { title: "Push" } })
  const { sessionId } = await drover.run({ agent: home.puppet(), task, directory: home.work })
  const views = drover.session({ sessionId: sessionId.slice(0, 10) })
  const shows = (text) => (view) =>
    itemsOf(view.transcript).find(({ kind }) => kind === "assistant_message")?.text === text
  await views.next()
  home.open("go")
  await until(views, shows("Hel"))
  home.open("on")
  const asking = await until(views, ({ requests }) => requests.length > 0)
  expect([shows("Hello")(asking), asking.status.state, asking.authorization]).toEqual([
    true,
    "needs_input",
    "ask-for-approval",
  ])
  await until(boards, (board) => sessionOf(board, sessionId)?.pending_requests[0]?.details.title === "Push")

  await home.crashWithKeepers()
  await drover.authorizationSet({ sessionId, mode: "yolo" })
  const ended = await until(views, ({ status }) => status.state === "idle")
  expect([ended.authorization, ended.requests]).toEqual(["yolo", []])
  await drover.wait({ sessionIds: [sessionId], condition: "idle" })
  await drover.clean({ sessionId, apply: true })
  expect(itemsOf((await until(views, ({ erased }) => erased)).transcript)).toEqual([])
  expect((await views.next()).done).toBe(true)
  await until(boards, (board) => sessionsOf(board).length === 0)
})
