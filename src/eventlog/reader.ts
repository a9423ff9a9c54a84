import * as SqlClient from "@effect/sql/SqlClient"
import { SqlError } from "@effect/sql/SqlError"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Refusal } from "../domain/refusal.ts"
import { LogDatabase } from "./database.ts"
import { explainFault } from "./storage-faults.ts"

export type Read<A> = Effect.Effect<A, SqlError | Refusal, SqlClient.SqlClient>

export interface ReaderService {
  /** Runs one statement, or several that need not agree with each other. */
  readonly read: <A>(query: Read<A>) => Effect.Effect<A, Refusal>
  /** Runs queries against one state of the log and its projections, whose last sequence is `head`. */
  readonly snapshot: <A>(query: (head: number) => Read<A>) => Effect.Effect<A, Refusal>
}

const make = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const { name: file } = yield* LogDatabase
  const selectHead = sql<{ head: number }>`SELECT max(sequence) AS head FROM events`
  const read = <A>(query: Read<A>): Effect.Effect<A, Refusal> =>
    query.pipe(
      Effect.provideService(SqlClient.SqlClient, sql),
      Effect.mapError((error) => (error instanceof SqlError ? explainFault(file, error.cause) : error)),
    )
  return Reader.of({
    read,
    snapshot: (query) => read(sql.withTransaction(Effect.flatMap(selectHead, ([row]) => query(row?.head ?? 0)))),
  })
})

const connection = Layer.unwrapEffect(
  Effect.map(LogDatabase, ({ name }) => SqliteClient.layer({ filename: name, readonly: true, disableWAL: true })),
)

/** Queries run on a read-only connection of their own, because their fibers may yield in mid-transaction. */
export class Reader extends Context.Tag("Reader")<Reader, ReaderService>() {
  static readonly layer: Layer.Layer<Reader, never, LogDatabase> = Layer.effect(Reader, make).pipe(
    Layer.provide(Layer.orDie(connection)),
  )
}
