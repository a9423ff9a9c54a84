import { createHash } from "node:crypto"
import { readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const puppet = home.puppet()
const reply = async (...args) =>
  JSON.parse((await home.boundary((await home.ok(...args)).runId, { exactRun: true })).final)

test("a thinking level is saved on the session, and reaches a warm agent at the very next run", async () => {
  const chosen = ["--text", script({ tell: "chosen" })]
  const { sessionId: id } = await home.ok(
    "sessions",
    "create",
    ".",
    "--agent",
    puppet,
    "--model",
    "large",
    "--thinking",
    "low",
  )
  expect(await reply("sessions", "start", id, ...chosen)).toEqual({ model: "large", effort: "low" })
  expect(await reply("sessions", "message", id, ...chosen, "--thinking", "high")).toEqual({
    model: "large",
    effort: "high",
  })
  expect(await reply("sessions", "follow-up", id, ...chosen)).toEqual({ model: "large", effort: "high" })
})

test("run settings are refused for a message that would not start a run", async () => {
  const id = await home.held()
  const message = ["sessions", "message", id, "--text", "x"]
  const needsIdle = [6, "run_authorization_override_requires_idle_session"]
  expect(await home.refusal(...message, "--thinking", "high")).toEqual([6, "thinking_level_requires_idle_session"])
  expect(await home.refusal(...message, "--yolo")).toEqual(needsIdle)
  expect(await home.refusal(...message, "--max-time", "1h")).toEqual(needsIdle)
  expect(await home.refusal("resume", id, "x", "--yolo")).toEqual(needsIdle)
  for (const args of [
    ["sessions", "follow-up", id, "--text", "x", "--yolo"],
    ["sessions", "steer", id, "--expected-run", id, "--text", "x", "--thinking", "high"],
    ["sessions", "replace", id, "--expected-run", id, "--text", "x", "--yolo"],
    ["send", id, "x", "--queue", "--yolo"],
  ]) {
    expect((await home.json(...args)).code).toBe(2)
  }
  expect(await home.queued(id)).toEqual([])
})

test("--max-time fails its own run, also one that waits for an answer, and no later run", async () => {
  const id = await home.launch("shell", "true", "--max-time", "0.3s")
  expect(await home.boundary(id, { untilEnd: true })).toMatchObject({
    state: "failed",
    error: { code: "time_limit_reached" },
    pending_requests: [],
  })
  expect((await home.cli("resume", id, "read never", "--yolo", "--max-time", "0.2s")).code).toBe(1)
  expect((await home.cli("resume", id, "sleep 0.4", "--yolo")).code).toBe(0)
})

test("rename, archive and unarchive show in the listings", async () => {
  const id = await home.finished("shell", "true")
  const row = async (...flags) =>
    (await home.ok("sessions", "list", ...flags)).sessions.find(({ sessionId }) => sessionId === id)
  const isInPs = async (...flags) => (await home.json("ps", ...flags)).stdout.includes(id)
  expect((await home.ok("sessions", "rename", id, "it's 100% 新")).effect).toBe("session-renamed")
  expect((await home.json("sessions", "rename", id, " ")).code).toBe(2)
  expect((await home.ok("sessions", "archive", id)).effect).toBe("session-archived")
  expect([await row(), await isInPs(), await isInPs("--all")]).toEqual([undefined, false, true])
  expect(await row("--archived")).toMatchObject({ title: "it's 100% 新", archived: true })
  expect((await home.ok("sessions", "unarchive", id)).effect).toBe("session-unarchived")
  expect(await row()).toMatchObject({ archived: false })
})

test("an attachment is stored once, by content, as it was when it was sent", async () => {
  const id = await home.held()
  const show =
    'echo "$DROVER_ATTACHMENTS" | while read -r file; do basename "$file"; cat "$file"; echo spoiled > "$file"; done 2>/dev/null; true'
  const [notes, copy] = [home.write("my notes.txt", "original\n"), home.write("copy.txt", "original\n")]
  await home.ok("send", id, show, "--queue", "--attach", notes)
  await home.ok(
    "sessions",
    "follow-up",
    id,
    "--request-json",
    JSON.stringify({ text: show, attachments: ["my notes.txt"] }),
    "--attach",
    copy,
  )
  home.write(notes, "changed")
  rmSync(copy)
  await home.release(id)
  await home.idle(id)
  expect(await home.texts(id)).toEqual(["my notes.txt\noriginal\n", "my notes.txt\noriginal\ncopy.txt\noriginal\n"])

  const sha256 = createHash("sha256").update("original\n").digest("hex")
  const { items } = await home.ok("sessions", "items", id)
  expect(items[1].attachments).toMatchObject([{ name: "my notes.txt", bytes: 9, sha256 }])
  expect(
    readdirSync(join(home.path, "attachments"), { recursive: true }).filter((name) => name.includes(sha256.slice(8))),
  ).toHaveLength(1)
})

test("an ACP agent gets an image inline and any other file as a link", async () => {
  const files = [
    "--attach",
    home.write("dot.png", Buffer.from([137, 80, 0, 255])),
    "--attach",
    home.write("a.csv", "1,2"),
  ]
  expect(
    await reply("sessions", "launch", ".", "--agent", puppet, "--text", script({ tell: "prompt" }), ...files),
  ).toMatchObject([
    { type: "text" },
    { type: "image", mimeType: "image/png", data: "iVAA/w==" },
    { type: "resource_link", name: "a.csv" },
  ])
})

test("--dir and --bind give the agent its folders", async () => {
  const [folder, bound] = [home.folder("other place"), home.folder("docs")]
  const { stdout } = await home.cli(
    "run",
    "shell",
    'pwd; echo "$DROVER_BIND_DOCS"',
    "--yolo",
    "--dir",
    folder,
    "--bind",
    "docs=../docs",
  )
  expect(stdout).toBe(`${folder}\n${bound}\n`)
  const alike = ["a-b", "A_B"].flatMap((name) => ["--bind", `${name}=${bound}`])
  expect((await home.cli("run", "shell", "true", ...alike)).stderr).toContain("DROVER_BIND_A_B")
})
