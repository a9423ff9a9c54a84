export const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`

/** A command as a person would type it, with quotes only around the words that need them. */
export const shellLine = (words: ReadonlyArray<string>): string =>
  words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : quoted(word))).join(" ")
