// A document is one searchable text. Its id is its session's number and a slot, so a session's documents are a range of ids.

/** In `discovery` a slot is a field. In `transcript` it is an item's `createdOrder`. */
export type Corpus = "discovery" | "transcript"
export const corpora: ReadonlyArray<Corpus> = ["discovery", "transcript"]

export const discoveryFields = ["title", "project", "firstInput", "latestReply"] as const
export const slotOfField = { title: 0, project: 1, firstInput: 2, latestReply: 3 } as const

export const SLOTS = 2 ** 26

export const documentId = (session: number, slot: number): number => session * SLOTS + slot
export const lastIdOf = (session: number): number => documentId(session, SLOTS - 1)
export const sessionOf = (id: number): number => Math.floor(id / SLOTS)
export const slotOf = (id: number): number => id - sessionOf(id) * SLOTS

/** The documents that one search may see. */
export interface Reach {
  readonly corpus: Corpus
  /** 1 at the number of each session. */
  readonly sessions: Uint8Array
  /** Only slots below this one, which keeps transcript text from a caller who may not read it. */
  readonly slots: number
}

export const isWithin = (reach: Reach, id: number): boolean =>
  reach.sessions[sessionOf(id)] === 1 && slotOf(id) < reach.slots
