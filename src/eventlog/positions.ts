import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SessionId } from "../domain/ids.ts"
import { LogDatabase } from "./database.ts"

export interface PositionsService {
  /** The last of a keeper's frames that the log has, or 0. */
  readonly of: (sessionId: SessionId, keeperId: string) => number
  /** Call it in the transaction that appends the frame's events. */
  readonly advance: (sessionId: SessionId, keeperId: string, position: number) => void
}

const make = Effect.map(LogDatabase, (db): PositionsService => {
  const select = db
    .prepare<[string, string], number>("SELECT position FROM keeper_positions WHERE sessionId = ? AND keeperId = ?")
    .pluck()
  const upsert = db.prepare("INSERT OR REPLACE INTO keeper_positions (sessionId, keeperId, position) VALUES (?, ?, ?)")
  return {
    of: (sessionId, keeperId) => select.get(sessionId, keeperId) ?? 0,
    advance: (sessionId, keeperId, position) => void upsert.run(sessionId, keeperId, position),
  }
})

/** What a receipt is to a command, a position is to a keeper's frames: it makes each count once. */
export class Positions extends Context.Tag("Positions")<Positions, PositionsService>() {
  static readonly layer: Layer.Layer<Positions, never, LogDatabase> = Layer.effect(Positions, make)
}
