import * as Effect from "effect/Effect"
import type { SessionCommandName } from "../../domain/decisions/command.ts"
import { sessionCommandNames } from "../../domain/decisions/decide.ts"
import type { InputOf, OperationName } from "../../domain/operations/index.ts"
import type { Handler } from "../core/handler.ts"
import { whoami } from "../core/hosted-callers.ts"
import { runSessionCommand } from "../core/session-commands.ts"
import {
  profilesCreate,
  profilesList,
  profilesRevoke,
  profilesRotate,
  profilesUpdate,
} from "../features/access/profile-commands.ts"
import { agentsList, agentsShow, agentsValidate } from "../features/definitions/handlers.ts"
import { clean } from "../features/history/cleaning/clean.ts"
import { exportList, exportRead, exportStatus, exportStream, exportWait } from "../features/history/exports/handlers.ts"
import { hostStatus, hostStop } from "../features/operator/host-control.ts"
import { projectionsRebuild, projectionsStatus, projectionsVerify } from "../features/operator/projection-control.ts"
import { search } from "../features/search/handler.ts"
import { delegationsList, delegationsRead } from "../features/sessions/delegations.ts"
import { list, ps } from "../features/sessions/discovery.ts"
import { items, locate, read, turns } from "../features/sessions/history.ts"
import { queueList, requestsList, status } from "../features/sessions/status.ts"
import { usage } from "../features/sessions/usage.ts"
import { wait, waitBoundary } from "../features/sessions/waits.ts"
import { watch } from "../features/sessions/watch.ts"
import { diff } from "../features/workspaces/diff.ts"

type Handlers<Names extends OperationName> = { readonly [Name in Names]: Handler<Name> }

const sessionCommands = Object.fromEntries(
  sessionCommandNames.map((name) => {
    const handler: Handler<SessionCommandName> = (input: InputOf<SessionCommandName>, caller, key) =>
      runSessionCommand(name, input, caller, key) as ReturnType<Handler<SessionCommandName>>
    return [name, handler]
  }),
) as Handlers<SessionCommandName>

export const handlers: Handlers<OperationName> = {
  ...sessionCommands,
  list,
  ps,
  search,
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
  diff,
  whoami,
  export: exportStream,
  "export-list": exportList,
  "export-status": exportStatus,
  "export-read": exportRead,
  "export-wait": exportWait,
  import: (...call) =>
    Effect.flatMap(
      Effect.promise(() => import("../features/history/imports/handler.ts")),
      ({ importHandler }) => importHandler(...call),
    ),
  clean,
  "agents-list": agentsList,
  "agents-show": agentsShow,
  "agents-validate": agentsValidate,
  "profiles-create": profilesCreate,
  "profiles-update": profilesUpdate,
  "profiles-rotate": profilesRotate,
  "profiles-revoke": profilesRevoke,
  "profiles-list": profilesList,
  "projections-status": projectionsStatus,
  "projections-rebuild": projectionsRebuild,
  "projections-verify": projectionsVerify,
  "host-status": hostStatus,
  "host-stop": hostStop,
}
