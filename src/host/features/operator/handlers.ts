import { hostRestart, hostStart, hostStatus, hostStop } from "./host-control.ts"
import { projectionsRebuild, projectionsStatus, projectionsVerify } from "./projection-control.ts"

export const operatorHandlers = {
  "projections-status": projectionsStatus,
  "projections-rebuild": projectionsRebuild,
  "projections-verify": projectionsVerify,
  "host-status": hostStatus,
  "host-start": hostStart,
  "host-stop": hostStop,
  "host-restart": hostRestart,
}
