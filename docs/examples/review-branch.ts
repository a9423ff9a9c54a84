// Has an agent review the checked-out branch, unattended, and prints the review.
// Usage: DROVER_PROFILE=reviewer npx tsx review-branch.ts AGENT BASE [PROMPT]

import { execFileSync } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { connect } from "drover"

const [agent = "claude", base = "main", task = "Review the attached diff. List its defects, the worst first."] =
  process.argv.slice(2)

const git = (...args: string[]): string => execFileSync("git", args, { encoding: "utf8", maxBuffer: Infinity })

const commits = git("rev-parse", base, "HEAD").trim().replace("\n", "...")
mkdirSync(".review", { recursive: true })
writeFileSync(".review/branch.diff", git("diff", commits))

const drover = await connect()

// Under the same key, a job that is run again finds the first review and pays for no second one.
const run = await drover.run({
  agent,
  task,
  attachments: [".review/branch.diff"],
  maxTimeMs: 20 * 60_000,
  key: `review ${commits}`,
})

// The profile's cap denies permissions. Nobody is there to answer a question, so those are rejected.
let result = await run.wait()
while (result.pending_requests[0] !== undefined) {
  const requestId = result.pending_requests[0].id
  await drover.requestsRespond({ sessionId: run.sessionId, requestId, response: { kind: "reject" } })
  result = await run.wait()
}
await drover.close()

if (result.state !== "completed") throw new Error(`The review is ${result.state}. ${result.error?.message ?? ""}`)
console.log(result.final)
