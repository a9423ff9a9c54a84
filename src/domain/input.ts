import { capped } from "./authority.ts"
import type { DataOf } from "./events/index.ts"
import type { AuthorizationMode } from "./vocabulary.ts"

/** An accepted message. Its text stays in the log, under the sequence `textAt`. */
export interface Input extends InputFacts {
  readonly textAt: number
}

/** What an event says of the input that it moves. */
type InputFacts = DataOf<"input.replacing">

export const factsOf = ({ inputId, bytes, authors, cap }: InputFacts): InputFacts => ({ inputId, bytes, authors, cap })

export const inputOf = (event: { readonly data: InputFacts; readonly textAt?: number | undefined }): Input => ({
  ...factsOf(event.data),
  textAt: event.textAt ?? 0,
})

export type Authorship = Pick<Input, "authors" | "cap">

/** Of several who had a hand in an input, all are its authors, and the lowest cap applies to its run. */
export const jointly = (...parts: ReadonlyArray<Authorship | undefined>): Authorship => {
  const authors = [...new Set(parts.flatMap((part) => part?.authors ?? []))]
  const cap = parts.reduce<AuthorizationMode>((lowest, part) => capped(lowest, part?.cap), "yolo")
  return { authors: authors.length > 0 ? authors : undefined, cap: cap === "yolo" ? undefined : cap }
}
