import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { Parser } from "commonmark"
import fc from "fast-check"
import { expect, test } from "vitest"
import { ZipFile } from "yazl"
import { itemMarkdown } from "../../src/host/features/history/exports/markdown.ts"
import { script, TestHome } from "../support/home.ts"
import { eventually } from "../support/processes.ts"

const exportTo = async (home, id, file, format, ...flags) => {
  const { exportOperationId } = await home.ok("sessions", "export", "create", id, file, "--format", format, ...flags)
  return home.ok("sessions", "export", "wait", id, exportOperationId)
}

const itemsOf = async (home, sessionId) => (await home.api("items", { sessionId, limit: 500 })).outcome.items

test("export then import into another home gives the same transcript, attachments included", async () => {
  const [home, other] = [new TestHome(), new TestHome()]
  await Promise.all([home.ok("host", "start"), other.ok("host", "start")])
  const agent = home.puppet()
  const text = fc.string({ unit: "binary", minLength: 1 })
  const step = fc.oneof(
    fc.record({ say: text }),
    fc.record({ think: text }),
    fc.record({ tool: text, output: text, failed: fc.boolean(), input: fc.dictionary(text, text) }),
  )
  const turn = fc.record({
    steps: fc.array(step, { minLength: 1, maxLength: 5 }),
    files: fc.array(fc.uint8Array(), { maxLength: 2 }),
  })
  const property = fc.asyncProperty(
    fc.array(turn, { maxLength: 3 }),
    fc.constantFrom("bundle", "jsonl"),
    async (turns, format) => {
      const { sessionId } = (await home.api("create", { directory: home.work, agent })).outcome
      for (const { steps, files } of turns) {
        const attachments = files.map((content, index) => home.write(`file ${index}.bin`, content))
        await home.api("start", { sessionId, message: { text: script(...steps), attachments } })
        await home.api("wait-boundary", { ids: [sessionId] })
      }
      const destination = join(home.root, sessionId)
      const { exportOperationId } = (await home.api("export-create", { sessionId, destination, format })).outcome
      await home.api("export-wait", { sessionId, exportOperationId })

      const items = await itemsOf(home, sessionId)
      expect(await other.ok("import", destination)).toMatchObject({ sessionsAdded: 1, itemsAdded: items.length })
      expect(await itemsOf(other, sessionId)).toEqual(items)
      const stored = format === "bundle" ? items.flatMap(({ attachments = [] }) => attachments) : []
      for (const { sha256 } of stored)
        expect(readFileSync(join(other.path, "attachments", sha256))).toEqual(
          readFileSync(join(home.path, "attachments", sha256)),
        )
    },
  )
  await fc.assert(property, { seed: 3, numRuns: 10 })
  expect((await other.ok("projections", "verify")).ok).toBe(true)
})

test("a tree streams as JSONL, a second import adds only what is new, and without its context it is read-only", async () => {
  const [home, other] = [new TestHome(), new TestHome()]
  const id = await home.launch(home.puppet(), script({ gate: "go" }))
  const worker = await home.ok("sessions", "spawn", id, "--expected-run", id, "--text", "help")
  await home.ok("send", id, "queued words", "--queue")
  await home.wait(worker.sessionId)
  const exported = (...flags) => home.cli("sessions", "export", id, "--jsonl", ...flags)
  expect((await exported()).stdout).not.toContain("queued words")
  const { lines, stdout } = await exported("--scope", "tree", "--include-queue-bodies")
  expect(lines).toMatchObject([
    {
      record: "manifest",
      manifest: { schemaVersion: 1, sessions: [{ queue: [{ text: "queued words" }] }, { parentSessionId: id }] },
    },
    { record: "node", schemaVersion: 1, sessionId: id, createdOrder: 1 },
    { sessionId: worker.sessionId, text: "help" },
    { text: "echo: help" },
    { record: "end", nodes: 3 },
  ])

  const file = home.write("saved on Windows", Buffer.from(`\ufeff${stdout.replaceAll("\n", "\r\n")}`, "utf16le"))
  expect(await other.ok("import", file)).toMatchObject({ sessionsAdded: 2, itemsAdded: 3 })
  for (const where of [home, other])
    expect(await where.ok("import", file)).toMatchObject({ sessionsUnchanged: 2, itemsAdded: 0 })
  home.open("go")
  await home.ok("sessions", "wait", id, "--condition", "idle")
  expect(await other.ok("import", home.write("later", (await exported()).stdout))).toMatchObject({
    sessionsExtended: 1,
    itemsAdded: 2,
  })
  expect((await other.json("send", id, "more")).error).toMatchObject({
    code: "not_resumable",
    message: expect.stringContaining(`--from ${id}`),
  })
})

test("a cut, altered or oversized export is refused, and nothing of it is stored", async () => {
  const [home, other] = [new TestHome(), new TestHome()]
  const id = await home.launch(home.puppet(), "hello")
  await home.wait(id)
  const good = (await home.cli("sessions", "export", id, "--jsonl")).stdout
  const lines = good.split(/(?<=\n)/)
  const bundle = (content, listed) => {
    const zip = new ZipFile()
    zip.addBuffer(Buffer.from(content), "session.jsonl")
    const files = [{ path: "session.jsonl", bytes: content.length, sha256: "0".repeat(64), ...listed }]
    zip.addBuffer(Buffer.from(JSON.stringify({ ...JSON.parse(lines[0]).manifest, files })), "manifest.json")
    zip.end()
    return buffer(zip.outputStream)
  }
  const cases = [
    [lines.slice(0, -1).join(""), "cut short"],
    [lines.toSpliced(1, 1).join(""), "line 2: an item is missing"],
    [good.replace('"schemaVersion":1', '"schemaVersion":2'), "newer Drover"],
    [good.replace('"workspace":{', '"workspace":{"baseCommit":"--output=mine",'), "baseCommit"],
    ["# A title\n", "line 1: it is not JSON"],
    ["", "cut short"],
    [await bundle(good), "does not match its checksum"],
    [await bundle(good, { bytes: 5 }), "not as the manifest lists it"],
    [await bundle(good, { bytes: 2 ** 32 }), "out of proportion"],
    [(await bundle(good)).subarray(0, 100), "Nothing of this file was imported"],
  ]
  for (const [content, cause] of cases) {
    expect(await other.json("import", other.write("given", content))).toMatchObject({
      code: 2,
      error: { message: expect.stringContaining(cause) },
    })
  }
  expect((await other.json("ps", "--all")).lines).toEqual([])
})

test("a report is headed as one in the Markdown", () => {
  expect(itemMarkdown({ kind: "report", text: "done", timestampMs: 0 })).toMatch(/^## Report · /)
})

test("an agent's text cannot break out of its place in the Markdown", () => {
  const hostile = fc
    .array(
      fc.constantFrom(
        "```",
        "````",
        "~~~",
        "\n",
        "\r",
        "\n\n",
        "## ",
        "# ",
        "<!--",
        "<pre>",
        "</div>",
        "---",
        "[a]: ",
        "    ",
        "> ",
        "x",
      ),
    )
    .map((parts) => parts.join(""))
  const kind = fc.constantFrom("user_message", "assistant_message", "tool_call", "tool_result")
  fc.assert(
    fc.property(kind, hostile, hostile, (kind, text, tool) => {
      const walker = new Parser()
        .parse(`${itemMarkdown({ kind, text, tool: `t${tool}`, arguments: text, timestampMs: 0 })}# Next\n`)
        .walker()
      const headings = []
      for (let step = walker.next(); step !== null; step = walker.next()) {
        const { type, parent, firstChild } = step.node
        expect(type).not.toMatch(/^html/)
        if (step.entering && type === "heading" && parent.type === "document")
          headings.push(firstChild.literal.split(" ")[0])
      }
      expect(headings).toEqual([...({ user_message: ["User"], assistant_message: ["Agent"] }[kind] ?? []), "Next"])
    }),
    { seed: 1, numRuns: 2000 },
  )
})

test("a destination is never overwritten unasked, and a profile's stays inside its roots", async () => {
  const home = new TestHome()
  const id = await home.launch(home.puppet(), "hello")
  await home.wait(id)
  const create = (file, ...flags) =>
    home.json("sessions", "export", "create", id, file, "--format", "markdown", ...flags)
  home.write("notes.md", "mine")
  expect((await create("notes.md")).error.code).toBe("destination_exists")
  expect((await create(join(home.path, "log.db"), "--overwrite")).error.code).toBe("outside_scope")
  expect(await exportTo(home, id, "notes.md", "markdown", "--overwrite")).toMatchObject({ status: "completed" })
  expect(readFileSync(join(home.work, "notes.md"), "utf8")).toBe((await home.cli("sessions", "export", id)).stdout)
  await exportTo(home, id, "all.zip", "bundle")
  expect(String(readFileSync(join(home.work, "all.zip")))).toMatch(/^PK/)

  const [root, outside] = [home.folder("root"), home.folder("outside")]
  symlinkSync(outside, join(root, "door"))
  symlinkSync(join(outside, "target"), join(root, "link"))
  await home.ok(
    "access",
    "profiles",
    "create",
    "p",
    "--capability",
    "sessions:export",
    "--capability",
    "sessions:read",
    "--all",
    "--export-root",
    root,
    "--credential-store",
  )
  for (const file of ["../outside/x", "door/x"])
    expect((await create(`${root}/${file}`, "--profile", "p")).code).toBe(4)
  await exportTo(home, id, join(root, "link"), "jsonl", "--overwrite", "--profile", "p")
  expect(readdirSync(outside)).toEqual([])
  expect((await home.json("sessions", "export", "watch", id, "--from-start", "--no-follow")).events).toHaveLength(6)
})

test("an export that is killed or cancelled leaves no partial file, and a killed one finishes after the restart", async () => {
  const home = new TestHome()
  const id = await home.launch("shell", "head -c 45000000 /dev/urandom | base64", "--yolo")
  await home.api("wait", { sessionIds: [id], condition: "idle" })
  const [folder, pid] = [home.folder("out"), await home.hostPid()]
  const begin = async (name) => {
    const { outcome } = await home.api("export-create", {
      sessionId: id,
      destination: join(folder, name),
      format: "bundle",
    })
    await eventually(() => readdirSync(folder).length > 0)
    return { sessionId: id, exportOperationId: outcome.exportOperationId }
  }
  expect((await home.api("export-cancel", await begin("cancelled"))).outcome.effect).toBe("export-cancelled")
  await eventually(() => readdirSync(folder).length === 0)

  const { exportOperationId } = await begin("killed")
  process.kill(pid, "SIGKILL")
  expect(existsSync(join(folder, "killed"))).toBe(false)
  expect(await home.ok("sessions", "export", "wait", id, exportOperationId)).toMatchObject({ status: "completed" })
  expect(readdirSync(folder)).toEqual(["killed"])
  expect((await home.ok("sessions", "export", "list", id)).exports.map(({ status }) => status)).toEqual([
    "completed",
    "cancelled",
  ])
})

test("run --from hands a transcript to a new session, and says what it left out", async () => {
  const home = new TestHome()
  const agent = home.puppet()
  const id = await home.launch("shell", "echo the opening", "--yolo")
  await home.wait(id)
  expect((await home.cli("run", agent, "go on", "--from", id)).stdout).toMatch(
    /\[assistant_message\]\nthe opening\n<\/report>\n\ngo on\n$/,
  )

  for (const mark of "abcd") await home.cli("resume", id, `yes ${mark} | head -c 150000`, "--yolo", "--final")
  const { stdout, stderr } = await home.cli("run", agent, "go on", "--from", id)
  expect(stderr).toContain("5 earlier items left out")
  expect(
    ["echo the opening", "items left out: numbers 2 to 6", "d\nd\n", "a\na\n"].map((text) => stdout.includes(text)),
  ).toEqual([true, true, true, false])
})
