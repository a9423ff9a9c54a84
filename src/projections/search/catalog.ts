import type { Database, Statement } from "better-sqlite3"
import { inScope, type Scope } from "../../domain/authority.ts"
import type { SessionId } from "../../domain/ids.ts"

/** What the index knows of a session. `firstInput` and `latestReply` are the orders of those items, or 0. */
export interface IndexedSession {
  /** Sessions are counted as the log created them, so a rebuild gives each the same number. */
  readonly number: number
  readonly sequence: number
  readonly sessionId: SessionId
  readonly projectPath: string
  readonly checkoutPath: string
  readonly workspacePath: string
  /** Their ids, with spaces between. */
  readonly ancestors: string
  archived: number
  updatedAt: number
  titleAt: number
  firstInput: number
  latestReply: number
}

export interface SearchFilter {
  readonly scope: Scope
  readonly sessionId?: SessionId | undefined
  readonly projectPath?: string | undefined
  readonly checkoutPath?: string | undefined
  readonly sinceMs?: number | undefined
  readonly includeArchived: boolean
}

const isInScope = (scope: Scope, { sessionId, projectPath, workspacePath, ancestors }: IndexedSession): boolean =>
  inScope(scope, sessionId, {
    projectPath,
    workspace: { path: workspacePath },
    ancestors: ancestors.split(" ") as Array<SessionId>,
  })

const passes = (filter: SearchFilter, session: IndexedSession): boolean =>
  (filter.includeArchived || session.archived === 0) &&
  session.updatedAt >= (filter.sinceMs ?? 0) &&
  (filter.sessionId === undefined || filter.sessionId === session.sessionId) &&
  (filter.projectPath === undefined || filter.projectPath === session.projectPath) &&
  (filter.checkoutPath === undefined || filter.checkoutPath === session.checkoutPath) &&
  (filter.scope.kind === "all" || isInScope(filter.scope, session))

/** The table `sessions`, mirrored in memory because every search filters all of it. */
export class Catalog {
  readonly #byNumber: Array<IndexedSession | undefined> = [undefined]
  readonly #byId = new Map<SessionId, IndexedSession>()
  readonly #replace: Statement<[IndexedSession]>
  readonly #delete: Statement<[number]>

  constructor(db: Database) {
    this.#replace = db.prepare(`INSERT OR REPLACE INTO sessions VALUES (@number, @sequence, @sessionId, @projectPath,
      @checkoutPath, @workspacePath, @ancestors, @archived, @updatedAt, @titleAt, @firstInput, @latestReply)`)
    this.#delete = db.prepare("DELETE FROM sessions WHERE number = ?")
    for (const session of db.prepare<[], IndexedSession>("SELECT * FROM sessions").iterate()) this.add(session)
  }

  at(number: number): IndexedSession | undefined {
    return this.#byNumber[number]
  }

  named(sessionId: SessionId): IndexedSession | undefined {
    return this.#byId.get(sessionId)
  }

  /** Oldest first. */
  all(): Iterable<IndexedSession> {
    return this.#byId.values()
  }

  add(session: IndexedSession): void {
    this.#byNumber[session.number] = session
    this.#byId.set(session.sessionId, session)
  }

  save(session: IndexedSession): void {
    this.#replace.run(session)
  }

  remove({ number, sessionId }: IndexedSession): void {
    this.#delete.run(number)
    this.#byNumber[number] = undefined
    this.#byId.delete(sessionId)
  }

  /** 1 at the number of each session that passes a filter. */
  select(filter: SearchFilter): Uint8Array {
    const selected = new Uint8Array(this.#byNumber.length)
    for (const session of this.#byNumber)
      if (session !== undefined && passes(filter, session)) selected[session.number] = 1
    return selected
  }
}
