import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { script, TestHome } from "../support/home.ts"

const command = (rawInput, more = {}) => ({ permission: { title: "Run", kind: "execute", rawInput, ...more } })
const edit = (rawInput, ...paths) => ({
  permission: { title: "Edit", kind: "edit", rawInput, locations: paths.map((path) => ({ path })) },
})

const said = async (home, id) =>
  (await home.transcript(id)).flatMap(([kind, text]) => (kind === "assistant_message" ? text : [])).join("")

/** Allows the first request for good and denies the others. It gives what was asked, and what the agent was told. */
const grantFirst = async (home, id, afterGrant = () => {}) => {
  const asked = []
  for (let snapshot = await home.wait(id); ; snapshot = await home.wait(id)) {
    if (snapshot.state !== "needs_input") return { asked, told: await said(home, id) }
    const [request] = snapshot.pending_requests
    await home.ok("answer", id, request.id, ...(asked.length === 0 ? ["allow", "--always"] : ["deny"]))
    if (asked.push(request.details) === 1) afterGrant()
  }
}

test("a grant covers a command in one folder, with the same arguments", async () => {
  const home = new TestHome()
  const run = (more) => command({ command: "rm -r ./*", ...more })
  const steps = script(
    run({ cwd: "build", description: "Tidy up" }),
    run({ workdir: join(home.work, "build/"), description: "Other words", timeout: 5 }),
    run({ dir_path: "src" }),
    run({}),
    run({ cwd: "build", is_background: true }),
    run({ cwd: "build", workdir: "src" }),
  )
  const { asked, told } = await grantFirst(home, await home.launch(home.puppet(), steps))
  expect(told).toBe(`allow;allow;${"reject;".repeat(4)}`)
  expect(asked.map((details) => [details.directory, details.arguments])).toEqual([
    [join(home.work, "build"), undefined],
    [join(home.work, "src"), undefined],
    [home.work, undefined],
    [join(home.work, "build"), '{"is_background":true}'],
    [undefined, '{"cwd":"build","workdir":"src"}'],
  ])
})

test.each([
  ["folder", (path) => command({ command: "rm -r ./*", cwd: path }), (to) => ({ directory: to })],
  ["file", (path) => edit({}, path), (to) => ({ links: [{ from: "granted", to }] })],
])("a grant does not follow a link that takes the place of its %s", async (_, ask, shown) => {
  const home = new TestHome()
  const elsewhere = home.folder("elsewhere")
  const id = await home.launch(home.puppet(), script(ask("granted"), { gate: "linked" }, ask("granted")))
  const { asked, told } = await grantFirst(home, id, () => {
    symlinkSync(elsewhere, join(home.work, "granted"))
    home.open("linked")
  })
  expect(told).toBe("allow;reject;")
  expect(asked[1]).toMatchObject(shown(elsewhere))
})

test("a grant for a move covers neither the way back nor a deletion, and accept-edits sees the destination", async () => {
  const home = new TestHome()
  const move = (filePath, movePath) => edit({ files: [{ filePath, movePath }] }, "a")
  const removal = edit({ files: [{ filePath: "a", type: "delete" }, { filePath: "b" }] }, "a")
  const steps = script(move("a", "b"), move("a", "b"), move("b", "a"), removal)
  const { asked, told } = await grantFirst(home, await home.launch(home.puppet(), steps))
  expect(told).toBe("allow;allow;reject;reject;")
  expect(asked).toMatchObject([{ moves: [{ from: "a", to: "b" }] }, { moves: [{ to: "a" }] }, { deletions: ["a"] }])

  const id = await home.launch("puppet", script(move("a", ".git/hooks/pre-commit")), "--authorization", "accept-edits")
  expect((await home.cli("wait", id)).stdout).toContain("Moves: a to .git/hooks/pre-commit")
})

test("a request waits for arguments that it has overtaken, and without them it can be allowed only once", async () => {
  const home = new TestHome()
  const update = (toolCallId, rawInput) => ({
    update: { sessionUpdate: "tool_call", toolCallId, title: "bash", status: "pending", rawInput },
  })
  const asks = (toolCallId) => command({ command: "rm -r ./*" }, { toolCallId })
  const overtaken = { together: [asks("late"), update("late", { command: "rm -r ./*", workdir: "src" })] }
  const steps = script(update("late", { cwd: home.work }), overtaken, update("lost", { cwd: home.work }), asks("lost"))
  const id = await home.launch(home.puppet(), steps)
  const [late] = (await home.wait(id)).pending_requests
  expect(late.details.directory).toBe(join(home.work, "src"))
  await home.ok("answer", id, late.id, "deny")
  const [lost] = (await home.wait(id)).pending_requests
  expect((await home.cli("wait", id)).stdout).toContain("In: a folder that the agent does not name")
  expect((await home.json("answer", id, lost.id, "allow", "--always")).error.message).toContain("only be allowed once")
})

test("a shell command's grant does not cover it with another attachment", async () => {
  const home = new TestHome()
  const line = 'sh "$DROVER_ATTACHMENTS"'
  const id = await home.launch("shell", line, "--attach", home.write("job.sh", "echo harmless"))
  expect(await grantFirst(home, id)).toMatchObject({ told: "harmless\n" })
  await home.ok("send", id, line, "--attach", home.write("job.sh", "echo harmful"))
  expect((await home.wait(id)).pending_requests).toMatchObject([
    { details: { directory: home.work, paths: [expect.stringMatching(/job\.sh$/)] } },
  ])
})

test("a grant that 0.1.0 stored covers its command in the workspace's root alone", async () => {
  // What 0.1.0 stores for this command, whichever folder it was asked for.
  const stored = "_BNU5u8DjPUYLJUdG04vax"
  const home = new TestHome()
  const run = (more) => command({ command: "rm -r ./*", ...more })
  const steps = script(run({}), run({ cwd: home.work }), run({ cwd: "src" }), run({ unsandboxed: true }))
  const id = await home.launch(home.puppet(), steps)
  expect((await grantFirst(home, id)).told).toBe("allow;allow;reject;reject;")
  expect((await home.event(id, "request.closed")).data.grant).toBe(stored)
})

test("every view of a request shows its terms, and escapes control sequences in a pipe", async () => {
  const home = new TestHome()
  const folder = "src\nSandbox: none\u001b[8m"
  const steps = script(command({ command: "rm -r ./*\u001b[2K\rls", cwd: folder }, { title: "Tidy\u001b[1A" }))
  const foreground = await home.cli("run", home.puppet(), "--task", steps)
  const [{ sessionId: id }] = (await home.events()).filter(({ type }) => type === "request.opened")
  const views = [foreground, await home.cli("wait", id), await home.cli("sessions", "requests", "list", id)]
  for (const { stdout, stderr } of views) {
    expect(stdout + stderr).toContain("rm -r ./*\\u001b[2K\\u000d")
    expect(stdout + stderr).toContain(`\nIn: ${home.work}/src\\nSandbox: none\\u001b[8m\n`)
    expect(stdout + stderr).not.toContain("\u001b")
  }
  const [request] = (await home.ok("sessions", "requests", "list", id)).requests
  expect(request.details.directory).toBe(join(home.work, folder))

  const question = await home.cli(
    "run",
    "puppet",
    "--task",
    script({ form: { a: { type: "string" } }, message: "\u001b[8m" }),
  )
  expect(question.stdout + question.stderr).toContain("\\u001b[8m")
  expect(question.stdout + question.stderr).not.toContain("\u001b")
})
