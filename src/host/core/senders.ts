import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LRUCache } from "lru-cache"
import type { SessionId } from "../../domain/ids.ts"
import type { Session } from "../../domain/session.ts"
import { inSurroundingsOf, Sender, type Surroundings } from "../os/sender.ts"

const SESSIONS_REMEMBERED = 1024

export interface SendersService {
  /** Call it as a command on the session commits. */
  readonly note: (sessionId: SessionId, sender: Surroundings) => void
  /** Works for the sender of the session's latest command or, after a restart, with what the session keeps. */
  readonly onBehalfOf: <A, E, R>(
    session: Pick<Session, "id" | "environment">,
    work: Effect.Effect<A, E, R>,
  ) => Effect.Effect<A, E, R>
}

const make = Effect.sync((): SendersService => {
  const latest = new LRUCache<SessionId, Surroundings>({ max: SESSIONS_REMEMBERED })
  return {
    note: (sessionId, sender) => void latest.set(sessionId, sender),
    onBehalfOf: ({ id, environment }, work) =>
      Effect.provideService(inSurroundingsOf(environment)(work), Sender, latest.get(id) ?? {}),
  }
})

/** Carries a command's `Sender` over to the reactor that does its work. */
export class Senders extends Context.Tag("Senders")<Senders, SendersService>() {
  static readonly layer: Layer.Layer<Senders> = Layer.effect(Senders, make)
}
