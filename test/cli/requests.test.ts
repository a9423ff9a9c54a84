import { existsSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const puppet = home.puppet()
const command = (text, name = "bash") => ({
  permission: { name, title: text, kind: "execute", rawInput: { command: text } },
})
const edit = (...paths) => ({
  permission: { name: "write", title: "Write", kind: "edit", locations: paths.map((path) => ({ path })) },
})
const colour = { colour: { type: "string", enum: ["red", "blue"] } }
const toppings = { toppings: { type: "array", items: { type: "string", enum: ["ham", "egg"] } } }

const pending = async (id) => {
  const snapshot = await home.boundary(id)
  expect(snapshot.state).toBe("needs_input")
  return snapshot.pending_requests[0]
}

test("a permission takes allow, deny or --reject, and a late or stray answer gets its own error", async () => {
  const id = await home.begin(puppet, script(command("a"), command("a"), command("a")))
  const first = await pending(id)
  expect(first).toMatchObject({ kind: "permission", details: { tool: "bash", title: "a", command: "a" } })
  expect(await home.refusal("answer", id, first.id, "maybe")).toEqual([2, "invalid_answer"])
  expect(await home.refusal("answer", id, first.id, "deny", "--always")).toEqual([2, "invalid_answer"])
  expect(await home.refusal("answer", id, "rq_stranger", "allow")).toEqual([5, "request_not_found"])
  for (const answer of ["allow", "deny", "--reject"]) {
    expect(await home.ok("answer", id, (await pending(id)).id, answer)).toMatchObject({
      session_id: id,
      run_id: id,
      replayed: false,
    })
  }
  await home.idle(id)
  expect((await home.texts(id)).join("")).toBe("allow;reject;reject;")
  expect(await home.refusal("answer", id, first.id, "allow")).toEqual([6, "request_closed"])
})

test("a question takes text, JSON, a file, stdin or --reject, and no mode answers it", async () => {
  home.write("answer.json", '\ufeff[["blue"]]\r\n')
  const [both, free] = [{ ...colour, ...toppings }, { colour: { type: "string" } }]
  const cases = [
    [colour, ["red"], { colour: "red" }],
    [colour, ["2"], { colour: "blue" }],
    [{ ok: { type: "boolean" } }, ["1"], { ok: true }],
    [free, ["allow"], { colour: "allow" }],
    [free, ["[x] neither"], { colour: "[x] neither" }],
    [colour, ["--response-file", "answer.json"], { colour: "blue" }],
    [free, ["--stdin", { input: "two\nlines\n" }], { colour: "two\nlines" }],
    [both, ['[["red"],["ham","egg"]]'], { colour: "red", toppings: ["ham", "egg"] }],
    [colour, ["--reject"], undefined],
  ]
  const id = await home.begin(puppet, script(...cases.flatMap(([form]) => [{ form }, { say: "\n" }])), {
    authorization: "yolo",
  })
  for (const [form, answer] of cases) {
    const request = await pending(id)
    if (form === both) {
      expect(request.details.questions).toMatchObject([
        { options: ["red", "blue"], multiple: false },
        { options: ["ham", "egg"], multiple: true },
      ])
      for (const wrong of ["red", " ", '[["red"],[1]]', '[["green"],["ham"]]'])
        expect(await home.refusal("answer", id, request.id, wrong)).toEqual([2, "invalid_answer"])
    }
    await home.ok("answer", id, request.id, ...answer)
  }
  await home.idle(id)
  const heard = (await home.texts(id))
    .join("")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
  expect(heard).toEqual(cases.map(([, , content]) => (content ? { action: "accept", content } : { action: "decline" })))
})

test("several requests are open at once, are answered in any order, and close with their run", async () => {
  const id = await home.begin(puppet, script({ together: [command("a"), command("b"), { form: colour }] }))
  const watcher = home.start("watch", id, "--from-start", "--type", "request.opened", "--jsonl")
  await watcher.until(({ events }) => events.length === 3)
  await watcher.kill()
  const { requests } = await home.ok("sessions", "requests", "list", id)
  const [a, b, question] = ["a", "b", undefined].map((text) => requests.find(({ details }) => details.command === text))
  expect(question).toMatchObject({ runId: id, kind: "question" })

  const respond = ({ requestId }, response, run = id) => [
    "sessions",
    "requests",
    "respond",
    id,
    run,
    requestId,
    "--response-json",
    JSON.stringify(response),
  ]
  const accept = { kind: "confirm", accepted: true }
  expect((await home.json(...respond(b, accept))).code).toBe(2)
  expect(await home.refusal(...respond(b, accept, "dr_00000000000000"), "--approve")).toEqual([6, "run_changed"])
  expect((await home.ok(...respond(b, accept), "--approve")).effect).toBe("interaction-resolved")
  await home.ok(...respond(question, { kind: "answers", answers: [["red"]] }))
  expect((await home.boundary(id)).pending_requests).toMatchObject([{ id: a.requestId }])

  await home.ok("kill", id)
  expect((await home.call("requests-list", { sessionId: id })).requests).toEqual([])
  expect(await home.refusal("answer", id, a.requestId, "allow")).toEqual([6, "request_closed"])
})

test("--always covers the same tool with the same command, paths or arguments, in this session alone", async () => {
  const fetch = (url) => ({ permission: { name: "fetch", title: "Fetch", rawInput: { url } } })
  const granted = [command("make"), edit("a.txt"), fetch("one")]
  const others = [command("make clean"), command("make", "zsh"), edit("a.txt", "b.txt"), fetch("two")]
  const id = await home.begin(puppet, script(...granted))
  for (const _ of granted) await home.ok("answer", id, (await pending(id)).id, "allow", "--always")
  await home.idle(id)
  await home.crash()

  await home.ok("send", id, script(...granted, ...others), "--authorization", "deny-unapproved")
  await home.idle(id)
  expect((await home.texts(id)).join("")).toBe("allow;".repeat(6) + "reject;".repeat(4))
  await pending(await home.begin(puppet, script(granted[0])))
})

test("accept-edits allows edits inside the workspace, and asks for all the rest", async () => {
  const outside = home.folder("outside")
  symlinkSync(outside, join(home.work, "way-out"))
  symlinkSync(join(outside, "not-yet"), join(home.work, "dangling"))
  symlinkSync(home.folder("work/.git/hooks"), join(home.work, "hooks"))
  symlinkSync(home.folder("work/src"), join(home.work, "alias"))
  const allowed = ["new/file.ts", join(home.work, "src/a.ts"), "alias/a.ts", ".gitignore", "..dots"].map((path) =>
    edit(path),
  )
  const asked = [
    ...[
      "../beside",
      `${home.work}-twin/a`,
      "way-out/a",
      "way-out/../a",
      "dangling",
      "hooks/pre-commit",
      ".git/config",
      ".GIT/config",
      "sub/.git/config",
    ].map((path) => edit(path)),
    ...[".claude/settings.json", ".codex/config.toml", "opencode.json", ".mcp.json", ".drover/agents/a.md"].map(
      (path) => edit(path),
    ),
    edit("fine.ts", "../beside"),
    edit(),
    command("touch a"),
  ]
  const { session_id: id } = await home.ok(
    "run",
    puppet,
    script(...allowed, ...asked),
    "--authorization",
    "accept-edits",
    "--detach",
  )
  for (const { permission } of asked) {
    const request = await pending(id)
    expect(request.details.paths ?? []).toEqual((permission.locations ?? []).map(({ path }) => path))
    await home.call("requests-respond", { sessionId: id, requestId: request.id, response: { kind: "reject" } })
  }
  await home.idle(id)
  expect((await home.texts(id)).join("")).toBe("allow;".repeat(allowed.length) + "reject;".repeat(asked.length))
})

test("a run's mode covers that run alone, and a saved mode applies at once to what is pending", async () => {
  const id = await home.finished(puppet, script(command("a")))
  const denied = await home.cli("resume", id, script(command("a"), edit("a.txt")), "--authorization", "deny-unapproved")
  expect(denied.stdout.replaceAll("\n", "")).toBe("reject;reject;")

  await home.ok("send", id, script(edit("a.txt"), command("a")))
  await pending(id)
  expect((await home.ok("sessions", "authorization", "set", id, "accept-edits")).effect).toBe("authorization-changed")
  expect((await pending(id)).details.command).toBe("a")
  await home.ok("sessions", "authorization", "set", id, "deny-unapproved")
  await home.idle(id)
  expect((await home.texts(id)).join("")).toBe("allow;reject;reject;allow;reject;")

  await home.ok("sessions", "authorization", "clear", id)
  await home.ok("send", id, script(command("a")))
  await pending(id)
})

test("a denied shell command is not run", async () => {
  const { code } = await home.cli("run", "shell", "touch denied", "--authorization", "deny-unapproved")
  expect([code, existsSync(join(home.work, "denied"))]).toEqual([1, false])
})

test.each([
  [["key"], undefined, { state: "completed" }],
  [["sso", "key"], "By key", { state: "completed" }],
  [["sso"], undefined, { error: { code: "authentication_required", message: expect.stringMatching(/^sso is out/) } }],
])("an agent that still refuses after a sign-in is told to authenticate, by one of %j", async (ways, choice, end) => {
  const quirks = ["--needs-login", ...ways.map((way) => `--offers-${way}`)]
  const id = await home.begin(home.puppet({ name: ways.join("-"), quirks }), "hello")
  await home.ok("answer", id, (await pending(id)).id, "allow")
  if (choice) {
    const question = await pending(id)
    expect(question.details.questions).toMatchObject([{ options: ["By sso", "By key"] }])
    await home.ok("answer", id, question.id, choice)
  }
  expect(await home.boundary(id)).toMatchObject(end)
})

test("an MCP server with a URL goes only to an agent that takes one", async () => {
  const mcpServers = { wiki: { url: "http://127.0.0.1/unused" } }
  const endWith = async (name, ...quirks) =>
    home.boundary(await home.begin(home.puppet({ name, quirks, mcpServers }), script({ tell: "opening" })))
  expect(JSON.parse((await endWith("able")).final).mcpServers[0]).toMatchObject({ type: "http", name: "wiki" })
  expect((await endWith("unable", "--no-http")).error.message).toContain('by URL. Give "wiki"')
})

test("a sign-in shows its instructions or its page, and never takes a credential", async () => {
  const agent = home.puppet({ name: "locked", quirks: ["--needs-login"] })
  const refused = await home.begin(agent, "hello")
  await home.ok("answer", refused, (await pending(refused)).id, "deny")
  expect(await home.boundary(refused)).toMatchObject({ state: "failed", error: { code: "authentication_required" } })

  const id = await home.begin(agent, script({ url: "https://example.com/device" }), { authorization: "yolo" })
  const login = await pending(id)
  expect(login).toMatchObject({
    kind: "authentication",
    details: { instructions: expect.stringContaining("puppet login") },
  })
  const typed = await home.json("answer", id, login.id, "hunter2")
  expect([typed.code, typed.stdout + typed.stderr]).toEqual([2, expect.not.stringContaining("hunter2")])
  home.open("logged-in")
  await home.ok("answer", id, login.id, "allow")

  const page = await pending(id)
  expect((await home.cli("wait", id)).stdout).toContain("https://example.com/device")
  await home.ok("answer", id, page.id, "allow")
  expect(await home.boundary(id)).toMatchObject({ state: "completed", final: "accept" })
})

test("without a terminal, a foreground run prints the line to type, exits 2 and goes on", async () => {
  const { code, stderr } = await home.cli("run", "shell", "echo went on")
  expect(code).toBe(2)
  const [, id, request] = /drover answer (\S+) (\S+) allow/.exec(stderr)
  await home.ok("answer", id, request, "allow")
  expect((await home.boundary(id)).final).toBe("went on\n")
})
