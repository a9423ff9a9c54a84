import { MiB } from "../../domain/limits.ts"
import type { Backlog, Claim } from "./backlog.ts"
import { documentId, lastIdOf, type Reach, sessionOf } from "./documents.ts"
import type { SearchIndex } from "./search-index.ts"
import { vectorBytes } from "./vectors.ts"

export const cacheLimits = {
  sessionsPerQuery: 1000,
  itemsPerSession: 5000,
  items: 50_000,
  bytes: 64 * MiB,
  queuedItems: 10_000,
  expiryMs: 7 * 24 * 60 * 60 * 1000,
}

/** Transcript items get vectors only when a search asks for them, and keep them while there is room and use. */
export class TranscriptCache implements Backlog {
  readonly #queue = new Set<number>()
  readonly #leases = new Set<ReadonlySet<number>>()

  constructor(
    private readonly index: SearchIndex,
    private readonly dimensions: number,
    private readonly limits = cacheLimits,
  ) {}

  next(): number | undefined {
    return this.#queue.values().next().value
  }

  done(id: number): void {
    this.#queue.delete(id)
  }

  /** Admits the newest items that fit, and keeps them from eviction until the claim is released. */
  claim(reach: Reach, now: number): Claim {
    const { index, limits } = this
    const capacity = Math.min(limits.items, Math.floor(limits.bytes / vectorBytes(this.dimensions)))
    const { wanted, total, ...cut } = this.#wantedBy(reach, capacity)
    let { limit } = cut
    const inUse = this.#inUse()
    const lease = new Set<number>()
    for (const id of wanted) {
      const needsVector = !index.vectors.transcript.has(id) && !this.#queue.has(id)
      if (!inUse.has(id) && inUse.size >= capacity) limit ??= "storage_limit"
      else if (needsVector && this.#queue.size >= limits.queuedItems) limit ??= "queue_limit"
      else {
        if (needsVector) this.#queue.add(id)
        inUse.add(id)
        lease.add(id)
      }
    }
    this.#leases.add(lease)
    index.db.transaction(() => {
      const touch = index.sql("INSERT OR REPLACE INTO vector_uses VALUES (?, ?)")
      for (const session of new Set([...lease].map(sessionOf))) touch.run(session, now)
      this.#evict(inUse, index.vectors.transcript.ids.length + this.#queue.size - capacity)
    })()
    return {
      total,
      admitted: lease.size,
      limit,
      pending: () => [...this.#queue].filter((id) => lease.has(id)).length,
      accepts: (id) => lease.has(id),
      release: () => void this.#leases.delete(lease),
    }
  }

  /** Drops the vectors of sessions that no search has covered for a long time. */
  expire(now: number): void {
    const { index } = this
    const stale = index.sql<number>("SELECT session FROM vector_uses WHERE usedAt < ?").pluck()
    const expired = stale.all(now - this.limits.expiryMs)
    if (expired.length === 0) return
    const sessionsInUse = new Set([...this.#inUse()].map(sessionOf))
    index.db.transaction(() => {
      for (const session of expired.filter((number) => !sessionsInUse.has(number))) {
        index.vectors.transcript.delete(documentId(session, 0), lastIdOf(session))
        index.sql("DELETE FROM vector_uses WHERE session = ?").run(session)
      }
    })()
  }

  #inUse(): Set<number> {
    return new Set([this.#queue, ...this.#leases].flatMap((ids) => [...ids]))
  }

  /** `total` counts the items of the sessions that one query may cover. */
  #wantedBy({ sessions }: Reach, capacity: number): { wanted: Array<number>; total: number; limit?: string } {
    const { index, limits } = this
    const prose = "FROM items WHERE id BETWEEN ? AND ? AND isProse"
    const selectCount = index.sql<number>(`SELECT count(*) ${prose}`).pluck()
    const selectNewest = index.sql<number>(`SELECT id ${prose} ORDER BY id DESC LIMIT ?`).pluck()
    const wanted: Array<number> = []
    let total = 0
    let covered = 0
    let limit: string | undefined
    for (let session = sessions.lastIndexOf(1); session > 0; session = sessions.lastIndexOf(1, session - 1)) {
      if (++covered > limits.sessionsPerQuery) return { wanted, total, limit: "session_limit" }
      const range = [documentId(session, 0), lastIdOf(session)]
      const count = selectCount.get(...range) ?? 0
      const room = capacity - wanted.length
      if (count > limits.itemsPerSession) limit ??= "session_item_limit"
      if (count > room) limit ??= "storage_limit"
      wanted.push(...selectNewest.all(...range, Math.min(room, limits.itemsPerSession)))
      total += count
    }
    return { wanted, total, limit }
  }

  /** Least recently used first. */
  #evict(inUse: ReadonlySet<number>, excess: number): void {
    if (excess <= 0) return
    const vectors = this.index.vectors.transcript
    const uses = new Map(this.index.sql<[number, number]>("SELECT session, usedAt FROM vector_uses").raw().all())
    const usedAt = (id: number): number => uses.get(sessionOf(id)) ?? 0
    const idle = vectors.ids.filter((id) => !inUse.has(id)).sort((a, b) => usedAt(a) - usedAt(b) || a - b)
    for (const id of idle.slice(0, excess)) vectors.delete(id)
  }
}
