import * as Effect from "effect/Effect"
import { type Caller, capped } from "../../domain/authority.ts"
import { delegationIdOf } from "../../domain/delegation.ts"
import { effectiveMode, type Session } from "../../domain/session.ts"
import type { Capability } from "../../domain/vocabulary.ts"
import type { Handler } from "../api/handler.ts"

/** An agent directs its own Workers. It cannot answer requests, change authorization, or undo a pause. */
const capabilities: ReadonlyArray<Capability> = [
  "sessions:discover",
  "sessions:read",
  "sessions:message",
  "sessions:steer",
  "sessions:interrupt",
  "sessions:spawn",
  "sessions:report",
  "delegations:read",
  "delegations:contribute",
  "delegations:review",
]

export const holderOfSession = (sessionId: string): string => `session:${sessionId}`

/** A hosted agent has the authority of its active run, over its own session and those below it. */
export const hostedCaller = (
  session: Session,
  agentsOf: (author: string) => ReadonlyArray<string> | undefined,
): Caller => ({
  id: holderOfSession(session.id),
  sessionId: session.id,
  authors: session.run?.input.authors ?? [],
  capabilities: capabilities.filter(
    (capability) => capability !== "delegations:contribute" || session.delegation !== undefined,
  ),
  agents: session.run?.input.authors
    ?.map(agentsOf)
    .reduce((a, b) => (a && b ? a.filter((name) => b.includes(name)) : (a ?? b))),
  scope: { kind: "sessions", ids: [session.id] },
  cap: session.run === undefined ? capped(effectiveMode(session), "ask-for-approval") : effectiveMode(session),
  attachmentRoots: [session.setup.workspace.path],
  exportRoots: [],
})

export const whoami: Handler<"whoami"> = (_, { id, capabilities, sessionId }) =>
  Effect.succeed({ caller: id, capabilities, sessionId, delegationId: sessionId && delegationIdOf(sessionId) })
