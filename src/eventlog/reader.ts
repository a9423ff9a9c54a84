import * as SqlClient from "@effect/sql/SqlClient"
import { SqlError } from "@effect/sql/SqlError"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import type { Statement } from "better-sqlite3"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LRUCache } from "lru-cache"
import type { Refusal } from "../domain/refusal.ts"
import { LogDatabase } from "./database.ts"
import { explainFault } from "./storage-faults.ts"

const CACHED_STATEMENTS = 100

/**
 * Prepares a statement on the writer's connection, where it can stop early and where a commit does not empty the cache.
 * It sees the latest commit, so within a snapshot it must name the last sequence that it wants.
 */
export class Prepare extends Context.Tag("Prepare")<Prepare, <Row>(sql: string) => Statement<Array<unknown>, Row>>() {}

export type Read<A> = Effect.Effect<A, SqlError | Refusal, SqlClient.SqlClient | Prepare>

export interface ReaderService {
  /** Runs one statement, or several that need not agree with each other. */
  readonly read: <A>(query: Read<A>) => Effect.Effect<A, Refusal>
  /** Runs queries against one state of the log and its projections, whose last sequence is `head`. */
  readonly snapshot: <A>(query: (head: number) => Read<A>) => Effect.Effect<A, Refusal>
}

const make = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const db = yield* LogDatabase
  const statements = new LRUCache({ max: CACHED_STATEMENTS, memoMethod: (text: string) => db.prepare(text) })
  const connections = Context.make(SqlClient.SqlClient, sql).pipe(
    Context.add(Prepare, <Row>(text: string) => statements.memo(text) as Statement<Array<unknown>, Row>),
  )
  const selectHead = sql<{ head: number }>`SELECT max(sequence) AS head FROM events`
  const read = <A>(query: Read<A>): Effect.Effect<A, Refusal> =>
    query.pipe(
      Effect.mapInputContext((_: Context.Context<never>) => connections),
      Effect.mapError((error) => (error instanceof SqlError ? explainFault(db.name, error.cause) : error)),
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
