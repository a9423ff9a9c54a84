import { answersIn } from "../answers.ts"
import { can, isAbove, isOwner } from "../authority.ts"
import type { DataOf } from "../events/index.ts"
import type { RequestId } from "../ids.ts"
import { pickByPrefix } from "../ids.ts"
import { limits } from "../limits.ts"
import type { Response } from "../operations/control.ts"
import { refusal } from "../refusal.ts"
import type { PendingRequest, Run } from "../run.ts"
import { effectiveMode, type Session } from "../session.ts"
import type { Answers, RequestDetails, Resolution } from "../values.ts"
import { requireActiveRun } from "./active-run.ts"
import type { Decider } from "./command.ts"
import type { Decision, Facts } from "./decision.ts"
import { currentCap, hostDockerRefusal } from "./starting.ts"

type Request = DataOf<"request.opened">

/** A profile that is capped at `deny-unapproved` gets no permission, not even one that the owner has granted. */
const mayUseGrants = ({ run }: Session): boolean =>
  run?.input.authors === undefined || run.input.cap !== "deny-unapproved"

/** How the session's mode and standing grants answer a request, if they do. No mode answers a question. */
const standingAnswer = (session: Session, { kind, grant, workspaceEdit }: Request): Resolution | undefined => {
  if (kind !== "permission") return undefined
  if (grant !== undefined && session.grants.includes(grant) && mayUseGrants(session)) return "allowed"
  switch (effectiveMode(session)) {
    case "deny-unapproved":
      return "denied"
    case "ask-for-approval":
      return undefined
    case "accept-edits":
      return workspaceEdit ? "allowed" : undefined
    case "yolo":
      return "allowed"
  }
}

export const openRequest = (
  decision: Decision,
  run: Run | undefined,
  request: Request,
  details: RequestDetails,
): void => {
  const answerable = run !== undefined && run.stopping === undefined && run.requests.length < limits.pendingRequests
  const resolution = answerable ? standingAnswer(decision.session, request) : "cancelled"
  const { requestId, kind } = request
  if (resolution !== undefined) {
    decision.record({
      type: "request.decided",
      runId: run?.runId,
      data: { requestId, kind, resolution },
      text: { details },
    })
  } else if (answerable) {
    decision.record({ type: "request.opened", runId: run.runId, data: request, text: { details } })
  }
}

const closeRequests = (decision: Decision, resolve: (request: PendingRequest) => Resolution | undefined): void => {
  const { run } = decision.session
  if (run === undefined) return
  for (const request of run.requests) {
    const resolution = resolve(request)
    if (resolution === undefined) continue
    decision.record({ type: "request.closed", runId: run.runId, data: { requestId: request.requestId, resolution } })
  }
}

export const cancelRequests = (decision: Decision, onlyId?: RequestId): void =>
  closeRequests(decision, ({ requestId }) => ((onlyId ?? requestId) === requestId ? "cancelled" : undefined))

/** Applies a changed mode or a new grant to the permissions that are already pending. */
export const reviewRequests = (decision: Decision): void =>
  closeRequests(decision, (request) => standingAnswer(decision.session, request))

/** Holds the active run to the caps that its authors have now. A cap that was raised waits for their next run. */
export const enforceCaps = (decision: Decision): void => {
  const { run } = decision.session
  if (run === undefined) return
  const cap = currentCap(decision, run.input)
  if (cap !== undefined && isAbove(run.input.cap ?? "yolo", cap)) {
    decision.record({ type: "run.capped", runId: run.runId, data: { cap } })
    reviewRequests(decision)
  }
}

const isAccepted = ({ kind }: Request, response: Response): boolean => {
  if (response.kind === "confirm") return response.accepted
  const word = response.kind === "text" ? response.text.trim() : undefined
  if (word === "allow" || word === "deny") return word === "allow"
  const advice =
    kind === "permission"
      ? "A permission takes allow or deny."
      : "An authentication request never takes a credential. Follow its instructions, then answer allow, or deny."
  throw refusal("invalid_answer", advice)
}

const interpret = (
  request: PendingRequest,
  response: Response,
  facts: Facts,
): { resolution: Resolution; answers?: Answers } => {
  if (response.kind === "reject") return { resolution: "denied" }
  if (request.kind === "question")
    return {
      resolution: "answered",
      answers: answersIn(response, request.questionCount, facts.questionsAt(request.sequence)),
    }
  return { resolution: isAccepted(request, response) ? "allowed" : "denied" }
}

const requirePending = ({ session, facts }: Decision, prefix: string): PendingRequest => {
  const request = pickByPrefix(prefix, session.run?.requests ?? [], ({ requestId }) => requestId)
  if (request !== undefined) return request
  const advice = `See what is pending with: drover sessions requests list ${session.id}`
  throw facts.hadRequest(session.id, prefix)
    ? refusal("request_closed", `Request ${prefix} is already closed. ${advice}`)
    : refusal("request_not_found", `The session has no request "${prefix}". ${advice}`)
}

const standingGrant = ({ grants }: Session, { kind, grant }: Request, resolution: Resolution): string => {
  if (kind !== "permission" || resolution !== "allowed") {
    throw refusal("invalid_answer", "--always goes with allow, on a permission.")
  }
  if (grant === undefined)
    throw refusal("invalid_answer", "The agent does not say where this command runs, so it can only be allowed once.")
  if (grants.length < limits.standingGrants) return grant
  throw refusal("invalid_answer", `The session is at its limit of ${limits.standingGrants} grants made with --always.`)
}

export const respond: Decider<"requests-respond"> = (decision, command) => {
  const request = requirePending(decision, command.requestId)
  const { runId, input } = requireActiveRun(decision.session, command.runId)
  const capability = request.kind === "permission" ? "sessions:approve" : "sessions:respond"
  if (!can(decision.facts.caller, capability)) {
    throw refusal("capability_missing", `Resolving a ${request.kind} request needs the capability ${capability}.`)
  }
  const { requestId } = request
  const { resolution, answers } = interpret(request, command.response, decision.facts)
  if (answers !== undefined && decision.session.setup.hostDocker && !isOwner(decision.facts.caller))
    throw hostDockerRefusal(decision, "answer its questions")
  const grant = command.always ? standingGrant(decision.session, request, resolution) : undefined
  decision.record({
    type: "request.closed",
    runId,
    data: { requestId, resolution, grant },
    text: answers && { answers },
  })
  reviewRequests(decision)
  return { effect: "interaction-resolved", runId, inputId: input.inputId, requestId }
}
