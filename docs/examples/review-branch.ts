// Has an agent review the checked-out branch, unattended, and prints the review.
// Usage: DROVER_PROFILE=reviewer npx tsx review-branch.ts AGENT BASE [PROMPT]

import { execFileSync, spawnSync } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"

const [agent = "claude", base = "main", prompt = "Review the attached diff. List its defects, the worst first."] =
  process.argv.slice(2)

const git = (...args: string[]): string => execFileSync("git", args, { encoding: "utf8", maxBuffer: Infinity })

/** Runs Drover and gives its record. `wait` has one for every state, whatever its exit code. */
const drover = (...args: string[]) => {
  const { stdout, stderr, error } = spawnSync("drover", ["--json", ...args], { encoding: "utf8", maxBuffer: Infinity })
  const record = stdout ? JSON.parse(stdout) : undefined
  if (record?.session_id === undefined) throw error ?? new Error(stderr || stdout)
  return record
}

const commits = git("rev-parse", base, "HEAD").trim().replace("\n", "...")
mkdirSync(".review", { recursive: true })
writeFileSync(".review/branch.diff", git("diff", commits))

// Under the same key, a job that is run again finds the first review and pays for no second one.
const task = ["--task", prompt, "--attach", ".review/branch.diff", "--idempotency-key", `review ${commits}`]
const { session_id } = drover("run", agent, ...task, "--max-time", "20m", "--detach")

// The profile's cap denies permissions. Nobody is there to answer a question, so those are rejected.
let result = drover("wait", session_id)
while (result.state === "needs_input") {
  drover("answer", session_id, result.pending_requests[0].id, "--reject")
  result = drover("wait", session_id)
}

if (result.state !== "completed") throw new Error(`The review is ${result.state}. ${result.error?.message ?? ""}`)
console.log(result.final)
