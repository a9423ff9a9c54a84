import { refusal } from "../refusal.ts"
import type { Run } from "../run.ts"
import type { Session } from "../session.ts"

/** The active run. With `expectedRunId`, a stale caller is refused rather than let loose on another run. */
export const requireActiveRun = ({ id, run }: Session, expectedRunId: string | undefined): Run => {
  if (run !== undefined && (expectedRunId === undefined || run.runId.startsWith(expectedRunId))) return run
  if (expectedRunId === undefined) {
    throw refusal("turn_idle", `Session ${id} has no active run. See how its last one ended with: drover wait ${id}`)
  }
  const actual =
    run === undefined
      ? `the session is idle. Start a run with: drover send ${id} TASK`
      : `the active run is ${run.runId}. See: drover sessions status ${id}`
  throw refusal("run_changed", `Run ${expectedRunId} is not active: ${actual}`)
}
