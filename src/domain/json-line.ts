/** JSON allows these in a string, but Python's `splitlines` and other readers of lines end a line at them. */
const LINE_BREAK = /[\u0085\u2028\u2029]/g

/** JSON text that is already encoded, with the same value, and one line to every reader. */
export const escapeLineBreaks = (json: string): string =>
  json.replace(LINE_BREAK, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`)

/** A value as one line of JSON, without the newline that ends it. */
export const jsonLine = (value: unknown): string => escapeLineBreaks(JSON.stringify(value))
