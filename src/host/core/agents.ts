import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { RequestId, SessionId } from "../../domain/ids.ts"
import type { AgentRequest, Answer } from "../keeper/runners/runner.ts"

export interface AgentsService {
  /** Raises a request in a session's run, as if its agent had. Asked again under its id, it is still one request. */
  readonly ask: (sessionId: SessionId, requestId: RequestId, request: AgentRequest) => Effect.Effect<Answer>
  /** Ends the agent, and returns once its whole process tree is gone. */
  readonly dismiss: (sessionId: SessionId) => Effect.Effect<void>
  /** Stores what the agents of some sessions have streamed so far. */
  readonly storeText: (isWanted: (sessionId: SessionId) => boolean) => void
  readonly isAlive: (sessionId: SessionId) => boolean
}

/** What any feature may ask of the agents that are alive. `features/runs` provides it. */
export class Agents extends Context.Tag("Agents")<Agents, AgentsService>() {}
