import assert from "node:assert/strict"
import { spawnSync } from "node:child_process"
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

// A tour of Drover that needs no key or model. It works in a scratch home, checks what it says, and cleans up.

const cli = fileURLToPath(new URL("../../dist/drover.cjs", import.meta.url))
const scratch = mkdtempSync(join(tmpdir(), "drover-demo-"))
const cwd = join(scratch, "work")
const notes = join(cwd, "notes.txt")
const env = { PATH: process.env.PATH, HOME: scratch, DROVER_HOME: join(scratch, "home") }

interface Line {
  readonly kind: string
  readonly type?: string
  readonly cursor: { readonly hostInstanceId: string; readonly sequence: number }
}

const quietly = (args: ReadonlyArray<string>, exitCode = 0): string => {
  const { status, stdout, stderr } = spawnSync(process.execPath, [cli, ...args], { cwd, env, encoding: "utf8" })
  assert.equal(status, exitCode, `drover ${args.join(" ")} exited with ${status}\n${stdout}${stderr}`)
  return stdout
}

/** Runs a command in view: its line, and then its output. */
const show = (args: ReadonlyArray<string>, exitCode = 0): string => {
  console.log(`   $ drover ${args.map((word) => (word.includes(" ") ? `'${word}'` : word)).join(" ")}`)
  const output = quietly(args, exitCode)
  console.log(output.trimEnd().replace(/^/gm, "     "))
  return output
}

const replay = (...args: ReadonlyArray<string>): ReadonlyArray<Line> =>
  quietly(["watch", ...args, "--no-follow", "--jsonl"])
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line).record)
    .filter(({ kind }) => kind === "event")

let steps = 0
const narrate = (text: string): void => console.log(`\n${++steps}. ${text}`)

const tour = (): void => {
  narrate("Start a session and leave. The shell agent runs each input as a command.")
  const started = show(["run", "shell", "echo first >> notes.txt; echo working; read more", "--detach"])
  const id = /dr_\w+/.exec(started)?.[0] ?? ""

  narrate("It asks before it acts, and the request waits for as long as it takes.")
  const request = /rq_\w+/.exec(show(["wait", id], 2))?.[0] ?? ""
  assert(!existsSync(notes), "the command ran unasked")
  show(["answer", id, request, "allow"])

  narrate("While it works, queue a follow-up. Sent twice with one key, it is queued once.")
  const followUp = ["send", id, "echo second >> notes.txt", "--queue", "--idempotency-key", "note-2"]
  show(followUp)
  assert.match(show(followUp), /earlier/)

  narrate("A watcher reads the log so far, keeps its cursor, and disconnects.")
  let before = replay(id, "--from-start")
  while (!before.some(({ type }) => type === "output.text")) before = replay(id, "--from-start")
  const { hostInstanceId, sequence } = (before.at(-1) as Line).cursor
  console.log(`   It has ${before.length} events, through sequence ${sequence}.`)

  narrate("Kill the host with SIGKILL, in the middle of the run.")
  const { pid } = JSON.parse(quietly(["status", "--json"])).result.response.outcome
  console.log(`   $ kill -9 ${pid}`)
  process.kill(pid, "SIGKILL")

  narrate("The next command starts a new host. The cut run has failed, and its text and its queue are kept.")
  assert.match(show(["wait", id], 1), /working\nhost_lost.*\n.*paused/)

  narrate("The conversation goes on.")
  show(["sessions", "authorization", "set", id, "yolo"])
  show(["sessions", "queue", "resume", id])
  assert.equal(show(["resume", id, "cat notes.txt"]), "first\nsecond\n")
  assert.equal(readFileSync(notes, "utf8"), "first\nsecond\n")

  narrate("The watcher resumes from its cursor, which the dead host gave it.")
  const cursor = ["--after-host", hostInstanceId, "--after-sequence", `${sequence}`]
  show(["watch", id, ...cursor, "--no-follow"])
  const after = replay(id, ...cursor)
  assert.deepEqual([...before, ...after], replay(id, "--from-start"))
  console.log(`\nIts ${before.length} + ${after.length} events equal a full replay: no gap, and no repeat.`)
}

// Ctrl-C ends the command under way, which fails its check. This program stays to clean up.
process.on("SIGINT", () => {})
try {
  mkdirSync(cwd)
  tour()
} finally {
  // If the tour ended just after the kill, it takes a new host to end the old one's command.
  quietly(["host", "start"])
  quietly(["host", "stop", "--force"])
  rmSync(scratch, { recursive: true, force: true })
}
