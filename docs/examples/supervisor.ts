import { readFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { connect, DroverError, type Run, type WaitSnapshot } from "drover"

// Usage: tsx supervisor.ts PLAN.json
//
// Takes each job of a plan through its steps, in a session of its own. It is safe to kill and run again, and keeps no
// state: every command's key comes from the plan, so a step that was already sent gives its first receipt back.

interface Plan {
  /** The start of every key. Change it to do the same work anew. */
  readonly name: string
  readonly agent: string
  /** A regular expression that a whole command must match to be allowed. Every other request is declined. */
  readonly allow: string
  readonly jobs: Record<string, ReadonlyArray<string>>
}

const RETRY_DELAY_MS = 1000

const plan: Plan = JSON.parse(readFileSync(process.argv[2] ?? "plan.json", "utf8"))
const allowed = new RegExp(`^(?:${plan.allow})$`)
const drover = await connect()

/** Waits its turn while the host is at its limit of active runs. */
const patiently = async (start: () => Promise<Run>): Promise<Run> => {
  while (true) {
    try {
      return await start()
    } catch (error) {
      if (!(error instanceof DroverError && error.retryable)) throw error
      await sleep(RETRY_DELAY_MS)
    }
  }
}

/** Answers a run's requests until it ends, or is held in a paused queue. */
const settle = async (run: Run): Promise<WaitSnapshot> => {
  while (true) {
    const snapshot = await run.wait()
    if (snapshot.state !== "needs_input" || snapshot.pending_requests.length === 0) return snapshot
    for (const { id, details } of snapshot.pending_requests) {
      const command = details && "command" in details ? details.command : undefined
      const isAllowed = command !== undefined && allowed.test(command)
      try {
        await drover.requestsRespond({
          sessionId: run.sessionId,
          requestId: id,
          response: isAllowed ? { kind: "confirm", accepted: true } : { kind: "reject" },
          key: id,
        })
      } catch (error) {
        if (!(error instanceof DroverError && error.code === "request_closed")) throw error
      }
    }
  }
}

const supervise = async (job: string, steps: ReadonlyArray<string>): Promise<boolean> => {
  let sessionId: string | undefined
  for (const [index, task] of steps.entries()) {
    const key = `${plan.name}/${job}/${index + 1}`
    const run = await patiently(() =>
      sessionId ? drover.resume({ sessionId, task, key }) : drover.run({ agent: plan.agent, title: job, task, key }),
    )
    sessionId = run.sessionId
    const { state, final, error } = await settle(run)
    console.log(JSON.stringify({ job, step: index + 1, sessionId, state, final, error: error?.code }))
    // A step that was cut short may have done half of its work, so a person decides what comes next.
    if (state !== "completed" && state !== "turn_completed") return false
  }
  return true
}

const results = await Promise.all(Object.entries(plan.jobs).map(([job, steps]) => supervise(job, steps)))
process.exitCode = results.every(Boolean) ? 0 : 1
await drover.close()
