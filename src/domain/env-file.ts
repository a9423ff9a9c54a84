import { formatBytes, limits } from "./limits.ts"
import { refusal } from "./refusal.ts"
import type { Variables } from "./values.ts"

// An env file means what it means to `sh`, as far as that takes no command to be run. A line is refused where a
// shell would fail on it, and where dotenv readers would give it another value that its author may have meant.

type Inherited = Readonly<Record<string, string | undefined>>

const LITERALLY = "To keep it as it is, put the value in single quotes"

class EnvFileReader {
  readonly #variables = new Map<string, string>()
  #at = 0
  #expandedLength = 0

  constructor(
    private readonly text: string,
    private readonly name: string,
    private readonly inherited: Inherited,
  ) {}

  read(): Variables {
    while (this.#at < this.text.length) this.#line()
    return Object.fromEntries(this.#variables)
  }

  /** Moves past a sticky pattern, if it comes next. */
  #take(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.#at
    const match = pattern.exec(this.text) ?? undefined
    this.#at += match?.[0].length ?? 0
    return match
  }

  /** The line itself is not shown, since it may hold a secret. */
  #refuse(fault: string, at = this.#at): never {
    const line = this.text.slice(0, at).split("\n").length
    throw refusal("file_unreadable", `${this.name}, line ${line}: ${fault}.`)
  }

  #line(): void {
    const isExport = this.#take(/[ \t]*export[ \t]+/y) !== undefined
    // The words of an `export` are all expanded before any is assigned.
    const assigned = isExport ? new Map<string, string>() : this.#variables
    for (let count = 0; this.#take(/[ \t]*(#[^\n\r]*)?(\n|$)/y) === undefined; count++) {
      if (this.#take(/[ \t]*\\\n/y)) continue
      if (this.#take(/[ \t]*(#[^\n\r]*)?\r/y))
        this.#refuse("it has a carriage return alone. Save the file with LF or CRLF endings")
      const name = this.#take(/[ \t]*([A-Za-z_]\w*)=/y)?.[1]
      if (name !== undefined) assigned.set(name, this.#value())
      else if (!(isExport && this.#takeOwnName())) {
        this.#refuse(
          count === 0
            ? "expected NAME=VALUE, with only letters, digits and _ in the name, and no space around the ="
            : "put a value that has a space in quotes",
        )
      }
    }
    if (isExport) for (const [name, value] of assigned) this.#variables.set(name, value)
  }

  /** `export NAME` adds nothing to an assignment further up. */
  #takeOwnName(): boolean {
    const name = this.#take(/[ \t]*([A-Za-z_]\w*)(?![^ \t\n])/y)?.[1]
    return name !== undefined && this.#variables.has(name)
  }

  #value(): string {
    if (this.#take(/[[{][^\s"']*["']/y)) this.#refuse(`a shell would drop the quotes of this JSON. ${LITERALLY}`)
    let value = this.#tilde()
    while (this.#take(/(?![^ \t\n\r])/y) === undefined) value += this.#part()
    return value
  }

  #tilde(): string {
    if (this.#take(/(\\\n)*~/y) === undefined) return ""
    if (this.#take(/(?![^/: \t\n])/y) === undefined) this.#refuse(`only ~ and ~/ are expanded. ${LITERALLY}`)
    return this.#expand("HOME")
  }

  #part(): string {
    const start = this.#at
    if (this.#take(/:/y)) return `:${this.#tilde()}`
    if (this.#take(/"/y)) return this.#doubleQuoted(start)
    if (this.#take(/'/y)) return this.#take(/([^']*)'/y)?.[1] ?? this.#refuse("the quote does not close")
    if (this.#take(/\\\n/y)) return ""
    const literal = this.#take(/[^ \t\n\r:"'\\$`;&|<>()]+/y)?.[0] ?? this.#take(/\\([^\w\r])/y)?.[1]
    if (literal !== undefined) return literal
    return this.#substitution() ?? this.#refuse(`a shell gives \\ ; & | < > ( and ) a meaning. ${LITERALLY}`)
  }

  #doubleQuoted(start: number): string {
    let value = ""
    while (this.#take(/"/y) === undefined) {
      if (this.#take(/\\\n/y)) continue
      if (this.#take(/\\[nr]/y))
        this.#refuse(`a shell makes no line break of \\n or \\r, so write a real one. ${LITERALLY}`)
      value +=
        this.#take(/\\([$`"\\])/y)?.[1] ??
        this.#take(/[^"\\$`]+|\\|\$(?=")/y)?.[0] ??
        this.#substitution() ??
        this.#refuse("the quote does not close", start)
    }
    return value
  }

  #substitution(): string | undefined {
    const named =
      this.#take(/\$([A-Za-z_]\w*)(?!\w|\\\n)/y) ?? this.#take(/\$\{([A-Za-z_]\w*)(?::-([\w./:@,+=-]*))?\}/y)
    if (named?.[1] !== undefined) return this.#expand(named[1], named[2])
    if (this.#take(/\$(?![^ \t\n])/y)) return "$"
    if (this.#take(/[$`]/y))
      this.#refuse(`no command is run, and only $NAME and its \${…} forms are expanded. ${LITERALLY}`)
    return undefined
  }

  #expand(name: string, fallback?: string): string {
    const found = this.#variables.get(name) ?? (Object.hasOwn(this.inherited, name) ? this.inherited[name] : undefined)
    const value = fallback !== undefined && !found ? fallback : found
    // The name is not shown either: it may be the end of a password that has a $ in it.
    if (value === undefined) this.#refuse(`the variable that its $ or ~ stands for is not set. ${LITERALLY}`)
    this.#expandedLength += value.length
    if (this.#expandedLength > limits.settingsFileBytes)
      this.#refuse(`its variables expand to more than ${formatBytes(limits.settingsFileBytes)}`)
    return value
  }
}

/** The variables that an env file sets. `$NAME` is one from further up, or else from `inherited`. Throws a refusal. */
export const parseEnvFile = (text: string, name: string, inherited: Inherited): Variables =>
  new EnvFileReader(text, name, inherited).read()
