// What counts as a word. The index and the query are both cut here, and FTS5 only splits the result at its spaces.

/** These put no spaces between words, or join particles to them, so each character is a word and a query is a phrase. */
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{sc=${script}}`)
  .join("")
const MARK = "[\\p{M}\\uff9e\\uff9f]"
const LETTER = `(?![${UNSPACED}\\u30fc\\uff70])[\\p{L}\\p{N}]`

/** The ending that tells C++ and C# from C. */
const SUFFIX = "(?<=[A-Za-z])(?:\\+\\+|#(?![A-Za-z0-9]))"

const WORD = new RegExp(`${LETTER}(?:${LETTER}|${MARK})*|[\\p{L}\\p{N}\\p{So}]${MARK}*|${SUFFIX}`, "gu")
const SUFFIXES = new RegExp(SUFFIX, "g")

/** Accents, Hebrew and Arabic vowel points, variation selectors, and punctuation that a decomposition brings in. */
const IGNORED = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]|\p{Variation_Selector}|[^\p{L}\p{N}\p{M}\p{So}]/gu

const isAscii = (text: string): boolean => Buffer.byteLength(text) === text.length

/** FTS5 keeps any character outside ASCII, so a suffix is spelled with its full-width twin. */
const spellSuffix = (suffix: string): string => (suffix === "#" ? "＃" : "＋")

const fold = (word: string): string => {
  if (word === "#" || word === "++") return spellSuffix(word)
  if (isAscii(word)) return word.toLowerCase()
  // The way through upper case makes ß and ss, and both Greek sigmas, the same.
  const plain = word.normalize("NFKD").toLowerCase().toUpperCase().replace(IGNORED, "")
  return plain.toLowerCase().replaceAll("ς", "σ")
}

export interface Word {
  readonly folded: string
  readonly start: number
  readonly end: number
}

/** The words of a text that is in normal form C. */
export function* wordsIn(text: string): Generator<Word> {
  for (const { 0: word, index } of text.matchAll(WORD)) {
    const folded = fold(word)
    if (folded !== "") yield { folded, start: index, end: index + word.length }
  }
}

export const foldedWords = (text: string): ReadonlyArray<string> =>
  Array.from(wordsIn(text.normalize("NFC")), ({ folded }) => folded)

/** A text as FTS5's `ascii` tokenizer is to read it. That cuts and folds ASCII as `wordsIn` does, and much faster. */
export const indexable = (text: string): string =>
  isAscii(text) ? text.replace(SUFFIXES, (suffix) => ` ${spellSuffix(suffix)} `) : foldedWords(text).join(" ")
