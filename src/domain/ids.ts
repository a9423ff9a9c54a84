import { type Refusal, refusal } from "./refusal.ts"

declare const kind: unique symbol

/**
 * Only the compiler sees the brand. What a user types is a plain string, and becomes an id by being resolved.
 * Otherwise a string is cast to an id only where it is made, or comes in from a row or a file.
 */
type Branded<Kind extends string> = string & { readonly [kind]: Kind }

export type SessionId = Branded<"session">
export type RunId = Branded<"run">
export type InputId = Branded<"input">
export type RequestId = Branded<"request">
export type ItemId = Branded<"item">
export type DelegationId = Branded<"delegation">
export type ExportId = Branded<"export">

interface IdOfKind {
  readonly session: SessionId
  readonly run: RunId
  readonly input: InputId
  readonly request: RequestId
  readonly item: ItemId
  readonly export: ExportId
  readonly host: string
}

export type NewId = <Kind extends keyof IdOfKind>(kind: Kind) => IdOfKind[Kind]

const prefixOfKind = { session: "dr", run: "dr", input: "in", request: "rq", item: "nd", export: "ex", host: "host" }

export const idsFrom =
  (newBody: () => string): NewId =>
  (kind) =>
    `${prefixOfKind[kind]}_${newBody()}` as IdOfKind[typeof kind]

/** A session's first run has the session's own id. */
export const firstRunIdOf = (sessionId: SessionId): RunId => sessionId as string as RunId

/** The item that an input becomes has the input's own id. */
export const itemIdOf = (inputId: InputId): ItemId => inputId as string as ItemId

export const ID_BODY_CHARACTERS = 14

/** Text that is too long to be a prefix can be looked up as it is. */
export const wholeSessionId = (text: string): SessionId | undefined =>
  text.length === "dr_".length + ID_BODY_CHARACTERS ? (text as SessionId) : undefined

export const CANDIDATES_SHOWN = 10

export const ambiguousId = (prefix: string, candidates: ReadonlyArray<string>): Refusal => {
  const more = candidates.length > CANDIDATES_SHOWN ? " and more" : ""
  const shown = candidates.slice(0, CANDIDATES_SHOWN).join(", ")
  return refusal("ambiguous_id", `"${prefix}" could be ${shown}${more}. Type more of the id.`)
}

/** The one candidate whose id starts with `prefix`. Throws a refusal if there are several. */
export const pickByPrefix = <A>(
  prefix: string,
  candidates: ReadonlyArray<A>,
  idOf: (candidate: A) => string,
): A | undefined => {
  const matches = candidates.filter((candidate) => idOf(candidate).startsWith(prefix))
  if (matches.length > 1) throw ambiguousId(prefix, matches.map(idOf))
  return matches[0]
}
