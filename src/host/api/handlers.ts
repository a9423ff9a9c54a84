import * as Effect from "effect/Effect"
import type { SessionCommandName } from "../../domain/decisions/command.ts"
import { sessionCommandNames } from "../../domain/decisions/decide.ts"
import type { InputOf, OperationName } from "../../domain/operations/index.ts"
import { whoami } from "../access/hosted-callers.ts"
import {
  profilesCreate,
  profilesList,
  profilesRevoke,
  profilesRotate,
  profilesUpdate,
} from "../access/profile-commands.ts"
import { agentsList, agentsShow, agentsValidate } from "../agents/handlers.ts"
import { clean } from "../cleaning/clean.ts"
import { runSessionCommand } from "../commands/session-commands.ts"
import { exportList, exportRead, exportStatus, exportStream, exportWait } from "../exports/handlers.ts"
import { hostStatus, hostStop } from "../operator/host-control.ts"
import { projectionsRebuild, projectionsStatus, projectionsVerify } from "../operator/projection-control.ts"
import { delegationsList, delegationsRead } from "../queries/delegations.ts"
import { list, ps } from "../queries/discovery.ts"
import { items, locate, read, turns } from "../queries/history.ts"
import { queueList, requestsList, status } from "../queries/status.ts"
import { usage } from "../queries/usage.ts"
import { wait, waitBoundary } from "../queries/waits.ts"
import { watch } from "../queries/watch.ts"
import { search } from "../search/handler.ts"
import { diff } from "../workspaces/diff.ts"
import type { Handler } from "./handler.ts"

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
      Effect.promise(() => import("../imports/handler.ts")),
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
