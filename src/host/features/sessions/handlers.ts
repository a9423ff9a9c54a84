import { sessionCommands } from "./commands.ts"
import { delegationsList, delegationsRead } from "./delegations.ts"
import { list, ps } from "./discovery.ts"
import { items, locate, read, turns } from "./history.ts"
import { queueList, requestsList, status } from "./status.ts"
import { usage } from "./usage.ts"
import { wait, waitBoundary } from "./waits.ts"
import { watch } from "./watch.ts"

export const sessionHandlers = {
  ...sessionCommands,
  list,
  ps,
  status,
  read,
  turns,
  items,
  "queue-list": queueList,
  "requests-list": requestsList,
  usage,
  locate,
  "wait-boundary": waitBoundary,
  wait,
  watch,
  "delegations-list": delegationsList,
  "delegations-read": delegationsRead,
}
