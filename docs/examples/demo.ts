import assert from "node:assert/strict"
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { connect, type Drover, type LogEvent, type WatchOptions } from "drover"

// A tour of Drover that needs no key or model. It works in a scratch home, checks what it says, and cleans up.

const scratch = mkdtempSync(join(tmpdir(), "drover-demo-"))
const directory = join(scratch, "work")
const settings = { home: join(scratch, "home"), env: { PATH: process.env.PATH, HOME: scratch } }
const drover = await connect(settings)
const interruption = new AbortController()

let steps = 0
const narrate = (text: string): void => console.log(`\n${++steps}. ${text}`)
const show = (text: string): void => console.log(text.trimEnd().replace(/^/gm, "   "))

const eventsOf = async (options: WatchOptions, lastType?: LogEvent["type"]): Promise<Array<LogEvent>> => {
  const events: Array<LogEvent> = []
  for await (const event of drover.watch({ ...options, deltas: false, follow: lastType !== undefined })) {
    events.push(event)
    if (event.type === lastType) break
  }
  return events
}

/** Waits for another host than this one, with a client that starts none. */
const hostAfter = async (deadPid: number): ReturnType<Drover["hostStatus"]> => {
  while (true) {
    await setTimeout(50, undefined, { signal: interruption.signal })
    const status = await connect({ ...settings, start: false })
      .then((onlooker) => onlooker.hostStatus())
      .catch(() => undefined)
    if (status !== undefined && status.pid !== deadPid) return status
  }
}

const tour = async (): Promise<void> => {
  narrate("Start a session. The shell agent runs each input as a command.")
  const task = 'echo first >> notes.txt; echo "working as pid $$"; read word; echo "$word as pid $$"'
  const run = await drover.run({ agent: "shell", task, directory })
  const { sessionId } = run
  show(`Started session ${sessionId}.`)

  narrate("It asks before it acts, and the request waits for as long as it takes.")
  const [request] = (await run.wait()).pending_requests
  assert(request?.details && "command" in request.details && !existsSync(join(directory, "notes.txt")))
  show(`Permission ${request.id}: ${request.details.command}`)
  await drover.requestsRespond({ sessionId, requestId: request.id, response: { kind: "confirm", accepted: true } })
  show("Allowed.")

  narrate("While it works, queue a follow-up. Sent twice with one key, it is queued once.")
  const followUp = { sessionId, task: "echo second >> notes.txt", key: "note-2" }
  for (const isRepeat of [false, true]) {
    const { runId, replayed } = await drover.resume(followUp)
    assert.equal(replayed, isRepeat)
    show(`Queued as run ${runId}, with replayed: ${replayed}.`)
  }

  narrate("A watcher reads the log so far, keeps its cursor, and disconnects.")
  const sessionIds = [sessionId]
  const before = await eventsOf({ sessionIds, afterSequence: 0 }, "output.text")
  const cursor = before.at(-1)?.cursor
  show(`It has ${before.length} events, through sequence ${cursor?.sequence}.`)

  narrate("Kill the host with SIGKILL, in the middle of the run.")
  const { pid } = await drover.hostStatus()
  show(`$ kill -9 ${pid}`)
  process.kill(pid, "SIGKILL")

  narrate("The run goes on under its keeper, which starts a new host. This program only looks.")
  const next = await hostAfter(pid)
  assert.deepEqual(next.activeRuns, [{ sessionId, runId: run.runId }])
  show(`The host is now pid ${next.pid}, and run ${run.runId} is still active.`)

  narrate("Steer the run. The same process reads the steer, and the run completes with all its text.")
  await drover.authorizationSet({ sessionId, mode: "yolo" })
  await drover.steer({ sessionId, message: { text: "finished" } })
  const ofRun = await eventsOf({ sessionIds, afterSequence: 0 }, "run.completed")
  const reply = ofRun.flatMap((event) => (event.type === "output.text" ? event.data.text : [])).join("")
  assert.match(reply, /^working as pid (\d+)\nfinished as pid \1\n$/)
  show(`The run has completed:\n${reply}`)

  narrate("The queue has gone on too, and each command ran once.")
  const { final: notes } = await (await drover.resume({ sessionId, task: "cat notes.txt" })).wait()
  assert.equal(notes, "first\nsecond\n")
  show(`$ cat notes.txt\n${notes}`)

  narrate("The watcher resumes from its cursor, which the dead host gave it.")
  const after = await eventsOf({ sessionIds, after: cursor })
  show(after.map(({ cursor, type }) => `${cursor.sequence}  ${type}`).join("\n"))
  assert.deepEqual([...before, ...after], await eventsOf({ sessionIds, afterSequence: 0 }))
  console.log(`\nIts ${before.length} + ${after.length} events equal a full replay: no gap, and no repeat.`)
}

// Ctrl-C ends the call under way, which ends the tour. This program stays to clean up.
process.on("SIGINT", () => {
  interruption.abort()
  drover.close()
})
try {
  mkdirSync(directory)
  await tour()
} finally {
  // If the tour ended just after the kill, it takes a new host to end the command.
  await (await connect(settings)).hostStop({ force: true })
  rmSync(scratch, { recursive: true, force: true })
}
