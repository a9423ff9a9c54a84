import { spawn } from "node:child_process"
import { readFileSync } from "node:fs"
import { text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"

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

interface Failure {
  readonly code: string
  readonly message: string
  readonly retryable?: boolean
}

interface Receipt {
  readonly session_id: string
  readonly run_id: string
}

interface Snapshot {
  readonly state: string
  readonly final: string | null
  readonly pending_requests: ReadonlyArray<{ id: string; details: { command?: string } }>
  readonly error?: Failure
}

const RETRY_DELAY_MS = 1000

const plan: Plan = JSON.parse(readFileSync(process.argv[2] ?? "plan.json", "utf8"))
const allowed = new RegExp(`^(?:${plan.allow})$`)

const drover = async <Reply>(args: ReadonlyArray<string>, input = ""): Promise<Reply> => {
  const child = spawn("drover", [...args, "--json"])
  child.stdin.on("error", () => {}).end(input)
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr)])
  const reply = JSON.parse(stdout || stderr)
  // A failed run has an `error` too, beside its `state`.
  const refusal: Failure | undefined = reply.state === undefined ? reply.error : undefined
  if (refusal === undefined) return reply
  if (!refusal.retryable) throw Object.assign(new Error(refusal.message), { code: refusal.code })
  await sleep(RETRY_DELAY_MS)
  return drover(args, input)
}

/** Answers a run's requests until it ends, or is held in a paused queue. */
const settle = async ({ session_id, run_id }: Receipt): Promise<Snapshot> => {
  while (true) {
    const snapshot = await drover<Snapshot>(["wait", run_id, "--run"])
    if (snapshot.state !== "needs_input" || snapshot.pending_requests.length === 0) return snapshot
    for (const { id, details } of snapshot.pending_requests) {
      const answer = details.command !== undefined && allowed.test(details.command) ? "allow" : "--reject"
      await drover(["answer", session_id, id, answer, "--idempotency-key", id]).catch((error) => {
        if (error.code !== "request_closed") throw error
      })
    }
  }
}

const supervise = async (job: string, steps: ReadonlyArray<string>): Promise<boolean> => {
  let sessionId: string | undefined
  for (const [index, step] of steps.entries()) {
    const verb = sessionId ? ["send", sessionId, "--queue"] : ["run", plan.agent, "--title", job, "--detach"]
    const key = `${plan.name}/${job}/${index + 1}`
    const receipt = await drover<Receipt>([...verb, "--stdin", "--idempotency-key", key], step)
    sessionId = receipt.session_id
    const { state, final, error } = await settle(receipt)
    console.log(JSON.stringify({ job, step: index + 1, sessionId, state, final, error: error?.code }))
    // A step that was cut short may have done half of its work, so a person decides what comes next.
    if (state !== "completed" && state !== "turn_completed") return false
  }
  return true
}

const results = await Promise.all(Object.entries(plan.jobs).map(([job, steps]) => supervise(job, steps)))
process.exitCode = results.every(Boolean) ? 0 : 1
