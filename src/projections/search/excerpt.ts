import type { Excerpt } from "../../domain/operations/search.ts"
import type { Term } from "./query.ts"
import { type Word, wordsIn } from "./words.ts"

const LEAD_CHARACTERS = 50
const SNIPPET_CHARACTERS = 200

type Range = readonly [start: number, end: number]

/** The first place where a term stands, and the others that are near enough to share its snippet. */
const firstMatches = (text: string, terms: ReadonlyArray<Term>): ReadonlyArray<Range> => {
  const longest = Math.max(0, ...terms.map(({ length }) => length))
  const lastWords = new Set(terms.map((term) => term.at(-1)))
  const recent: Array<Word> = []
  const ranges: Array<Range> = []
  for (const word of terms.length > 0 ? wordsIn(text) : []) {
    if (ranges[0] !== undefined && word.start > ranges[0][0] + SNIPPET_CHARACTERS) break
    if (recent.push(word) > longest) recent.shift()
    if (!lastWords.has(word.folded)) continue
    for (const term of terms) {
      if (term.every((folded, index) => recent.at(index - term.length)?.folded === folded))
        ranges.push([recent.at(-term.length)?.start ?? 0, word.end])
    }
  }
  return ranges.sort(([a], [b]) => a - b)
}

const offSurrogate = (text: string, at: number): number => ((text.charCodeAt(at) & 0xfc00) === 0xdc00 ? at - 1 : at)

/** One line of a text, around its first match or from its start. */
export const excerptOf = (whole: string, terms: ReadonlyArray<Term>): Excerpt => {
  const text = whole
    .normalize("NFC")
    .replace(/\s{2,}|[^\S ]/g, " ")
    .trim()
  const ranges = firstMatches(text, terms)
  const firstAt = ranges[0]?.[0] ?? 0
  const earliest = Math.max(0, firstAt - LEAD_CHARACTERS)
  const start = earliest && offSurrogate(text, earliest + text.slice(earliest, firstAt).indexOf(" ") + 1)
  const end = offSurrogate(text, start + SNIPPET_CHARACTERS)
  const lead = start > 0 ? "…" : ""
  const highlights: Array<Range> = []
  let reached = start
  for (const range of ranges) {
    const from = Math.max(range[0], reached)
    const to = Math.min(range[1], end)
    if (from < to) highlights.push([from - start + lead.length, to - start + lead.length])
    reached = Math.max(reached, to)
  }
  return { snippet: `${lead}${text.slice(start, end)}${end < text.length ? "…" : ""}`, highlights }
}
