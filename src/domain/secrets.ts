import type { Variables } from "./values.ts"

const SECRET_NAME = /(^|_)(KEY|PAT|PASS|CREDENTIAL)$|APIKEY|TOKEN$|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PWD$/i

/** These say where something is or who runs it, and agents print them all the time. */
const PLAIN_NAME = /^(PATH|HOME|PWD|TMPDIR|SHELL|USER|LOGNAME|LANG|LC_.*)$|_(FILE|PATH|DIR|HOME)$/i

const URL_PASSWORD = /^[a-z][a-z\d+.-]*:\/\/[^\s/:@]*:([^\s/]+)@/i

const SHORTEST_SECRET = 8
const WORD = /^[A-Za-z]?[a-z]{0,15}$/

const isMaskable = (text: string): boolean => text.length >= SHORTEST_SECRET && !WORD.test(text)

const inJson = (text: string): string => JSON.stringify(text).slice(1, -1)

const inAscii = (json: string): string =>
  json.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`)

/** A value as programs commonly print it: as it is, on a terminal, in JSON, in JSON within JSON, and in a URL. */
const spellingsOf = (value: string): ReadonlyArray<string> => {
  const json = inJson(value)
  const inUrl = encodeURIComponent(value.toWellFormed())
  return [value, value.replaceAll("\n", "\r\n"), json, inAscii(json), json.replaceAll("/", "\\/"), inJson(json), inUrl]
}

interface Spelling {
  readonly text: string
  readonly label: string
}

/** Replaces the start of a secret where a line ends with it. */
const maskCutEnd = (text: string, { text: secret, label }: Spelling): string => {
  const head = secret.slice(0, SHORTEST_SECRET)
  const [first, ...rests] = text.split(head)
  const masked = rests.map((rest) => {
    let length = 0
    while (length < rest.length && rest[length] === secret[head.length + length]) length++
    const isCut = (length === rest.length || rest[length] === "\n") && isMaskable(head + rest.slice(0, length))
    return isCut ? label + rest.slice(length) : head + rest
  })
  return first + masked.join("")
}

/** Replaces the end of a secret where a word begins with it. */
const maskCutStart = (text: string, { text: secret, label }: Spelling): string => {
  const tail = secret.slice(-SHORTEST_SECRET)
  const parts = text.split(tail)
  const masked = parts.slice(0, -1).map((before) => {
    let start = before.length
    while (start > 0 && before[start - 1] === secret.at(start - 1 - before.length - tail.length)) start--
    const isCut = before.slice(Math.max(0, start - 1), start).trim() === "" && isMaskable(before.slice(start) + tail)
    return isCut ? before.slice(0, start) + label : before + tail
  })
  return masked.join("") + parts.at(-1)
}

/** The secrets of one agent. Each is replaced by `[secret:NAME]` in what the agent says. */
export class Secrets {
  /** The longest first, so that a secret which begins with another is masked whole. */
  #spellings: ReadonlyArray<Spelling> = []

  /** Takes the variables whose names say that they are secret, those in `declared`, and the passwords in URLs. */
  add(variables: Variables, declared: ReadonlyArray<string> = []): void {
    const labels = new Map(this.#spellings.map(({ text, label }) => [text, label]))
    for (const [name, value] of Object.entries(variables)) {
      const isSecret = (SECRET_NAME.test(name) || declared.includes(name)) && !PLAIN_NAME.test(name)
      const secret = isSecret ? value.trim() : URL_PASSWORD.exec(value)?.[1]
      if (secret === undefined || !isMaskable(secret)) continue
      for (const text of spellingsOf(secret)) labels.set(text, `[secret:${name.replace(/\W/g, "_")}]`)
    }
    this.#spellings = [...labels]
      .map(([text, label]) => ({ text, label }))
      .sort((a, b) => b.text.length - a.text.length)
  }

  mask(text: string): string {
    return this.#maskBefore(text, () => text.length).masked
  }

  /** For a text that was shortened before it came here, perhaps in the middle of a secret. */
  maskExcerpt(text: string): string {
    return this.#spellings.reduce((masked, one) => maskCutStart(maskCutEnd(masked, one), one), this.mask(text))
  }

  /** Masks every name and value in a JSON value, which keeps its shape. */
  maskJson<Value>(value: Value): Value {
    const visit = (part: unknown): unknown => {
      if (typeof part === "string") return this.mask(part)
      if (typeof part === "number") return this.mask(`${part}`) === `${part}` ? part : this.mask(`${part}`)
      if (Array.isArray(part)) return part.map(visit)
      if (typeof part !== "object" || part === null) return part
      return Object.fromEntries(Object.entries(part).map(([name, field]) => [this.mask(name), visit(field)]))
    }
    return visit(value) as Value
  }

  /** For a text that goes on. `held` is its end, if that may become a secret, and belongs before the next chunk. */
  maskSoFar(text: string): { readonly masked: string; readonly held: string } {
    return this.#maskBefore(text, (from) => this.#openingAfter(text, from))
  }

  /** The first place from which the rest of a text is the unfinished start of a secret, or else the text's end. */
  #openingAfter(text: string, from: number): number {
    let first = text.length
    for (const { text: secret } of this.#spellings) {
      const initial = secret.charAt(0)
      let at = text.indexOf(initial, Math.max(from, text.length - secret.length + 1))
      while (at >= 0 && at < first && !secret.startsWith(text.slice(at))) at = text.indexOf(initial, at + 1)
      if (at >= 0 && at < first) first = at
    }
    return first
  }

  // A regular expression would be shorter, but V8 refuses a long one with an error that quotes it.
  #maskBefore(text: string, limitAfter: (from: number) => number): ReturnType<Secrets["maskSoFar"]> {
    const sightings = this.#spellings.map((spelling) => ({ spelling, at: text.indexOf(spelling.text) }))
    let masked = ""
    let from = 0
    let limit = limitAfter(from)
    while (true) {
      let next: (typeof sightings)[number] | undefined
      for (const sighting of sightings) {
        if (sighting.at >= 0 && sighting.at < from) sighting.at = text.indexOf(sighting.spelling.text, from)
        if (sighting.at >= 0 && sighting.at < (next?.at ?? limit)) next = sighting
      }
      if (next === undefined) return { masked: masked + text.slice(from, limit), held: text.slice(limit) }
      masked += text.slice(from, next.at) + next.spelling.label
      from = next.at + next.spelling.text.length
      if (from > limit) limit = limitAfter(from)
    }
  }
}
