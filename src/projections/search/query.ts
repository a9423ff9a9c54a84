import { foldedWords } from "./words.ts"

/** Words that must be adjacent and in order: a quoted phrase, or something typed without spaces such as `src/a_b.ts`. */
export type Term = ReadonlyArray<string>

export interface Query {
  readonly terms: ReadonlyArray<Term>
  readonly hasPhrase: boolean
}

/** A pair of double quotes is the only syntax. A quote without a partner is punctuation like any other. */
export const parseQuery = (text: string): Query => {
  const parts = Array.from(text.matchAll(/"[^"]*"|[^\s"]+/g), ([part]) => ({ part, term: foldedWords(part) }))
  const searchable = parts.filter(({ term }) => term.length > 0)
  return {
    terms: [...new Map(searchable.map(({ term }) => [term.join(" "), term])).values()],
    hasPhrase: searchable.some(({ part }) => part.startsWith('"')),
  }
}

/** FTS5's MATCH for any of some terms. Folded words hold no quote, so nothing that was typed can become an operator. */
export const matchExpression = (terms: ReadonlyArray<Term>): string =>
  terms.map((term) => `"${term.join(" ")}"`).join(" OR ")
