import type { IndexedSession } from "./catalog.ts"
import { documentId, isWithin, type Reach, slotOf, slotOfField } from "./documents.ts"
import type { SearchIndex } from "./search-index.ts"

/** The vectors that one search needs, for as long as it runs. */
export interface Claim {
  /** How many texts the search covers. */
  readonly total: number
  /** How many of them have a vector, or are to get one. */
  readonly admitted: number
  /** The limit that kept the others out. */
  readonly limit?: string | undefined
  readonly pending: () => number
  readonly accepts: (id: number) => boolean
  readonly release: () => void
}

/** The documents of one corpus that are waiting for a vector. */
export interface Backlog {
  readonly claim: (reach: Reach, now: number) => Claim
  /** The one to embed next. It stays in the backlog until it is `done`. */
  readonly next: () => number | undefined
  readonly done: (id: number) => void
}

/** A project's name says too little to be worth a vector. */
const embeddedSlots = ({ firstInput, latestReply }: IndexedSession): ReadonlyArray<number> => [
  slotOfField.title,
  ...(firstInput ? [slotOfField.firstInput] : []),
  ...(latestReply ? [slotOfField.latestReply] : []),
]

const countWithin = (index: SearchIndex, { sessions, slots }: Reach): number => {
  let total = 0
  for (const { number, firstInput, latestReply } of index.catalog.all()) {
    if (sessions[number] === 1)
      total += slots > slotOfField.latestReply ? 1 + Math.sign(firstInput) + Math.sign(latestReply) : 1
  }
  return total
}

/** Every session gets discovery vectors: first those that the last search covered, and newest first. */
export const discoveryBacklog = (index: SearchIndex): Backlog => {
  const missing = new Set<number>()
  for (const session of index.catalog.all()) {
    for (const id of embeddedSlots(session).map((slot) => documentId(session.number, slot)))
      if (!index.vectors.discovery.has(id)) missing.add(id)
  }
  index.changes.removeAllListeners("discovery")
  index.changes.on("discovery", (id) => slotOf(id) !== slotOfField.project && missing.add(id))

  let stack: Array<number> = []
  const isMissing = (id: number): boolean => missing.has(id)
  return {
    claim: (reach) => {
      const accepts = (id: number): boolean => isWithin(reach, id)
      let awaited = [...missing].filter(accepts)
      if (awaited.length > 0) stack = awaited.toSorted((a, b) => a - b)
      const pending = (): number => {
        awaited = awaited.filter(isMissing)
        return awaited.length
      }
      const total = countWithin(index, reach)
      return { total, admitted: total, pending, accepts, release: () => {} }
    },
    next: () => {
      while (stack.length > 0 && !isMissing(stack.at(-1) ?? 0)) stack.pop()
      if (stack.length === 0) stack = [...missing]
      return stack.at(-1)
    },
    done: (id) => void missing.delete(id),
  }
}
