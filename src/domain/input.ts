import type { DataOf } from "./events/index.ts"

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
