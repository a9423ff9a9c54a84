import { delegations } from "./delegations.ts"
import { exportOperations } from "./exports.ts"
import type { Projection } from "./projection.ts"
import { runs } from "./runs.ts"
import { sessions } from "./sessions.ts"
import { transcript } from "./transcript.ts"
import { unsettled } from "./unsettled.ts"
import { usage } from "./usage.ts"
import { usageTotals } from "./usage-totals.ts"

export const allProjections: ReadonlyArray<Projection> = [
  unsettled,
  sessions,
  runs,
  transcript,
  usage,
  usageTotals,
  delegations,
  exportOperations,
]
