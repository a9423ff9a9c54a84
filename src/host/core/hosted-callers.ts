import { type Caller, capped } from "../../domain/authority.ts"
import type { SessionId } from "../../domain/ids.ts"
import { jointly } from "../../domain/input.ts"
import { effectiveMode, type Session } from "../../domain/session.ts"
import type { Policy } from "../../domain/values.ts"
import type { Capability } from "../../domain/vocabulary.ts"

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

export const holderOfSession = (sessionId: SessionId): string => `session:${sessionId}`

/** A hosted agent has the authority of its active run, or less than that of its last, over its own session and those below it. */
export const hostedCaller = (session: Session, policyOf: (author: string) => Policy | undefined): Caller => {
  const { authors = [], cap } = session.run?.input ?? jointly(session.lastAuthorship, { cap: "ask-for-approval" })
  const policies = authors.map(policyOf)
  return {
    id: holderOfSession(session.id),
    sessionId: session.id,
    authors,
    capabilities: capabilities.filter(
      (capability) => capability !== "delegations:contribute" || session.delegation !== undefined,
    ),
    agents: policies
      .map((policy) => policy?.agents)
      .reduce((a, b) => (a && b ? a.filter((name) => b.includes(name)) : (a ?? b)), undefined),
    scope: { kind: "sessions", ids: [session.id] },
    cap: policies.reduce((lowest, policy) => capped(lowest, policy?.cap), capped(effectiveMode(session), cap)),
    attachmentRoots: [session.setup.workspace.path],
    exportRoots: [],
  }
}
