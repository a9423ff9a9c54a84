import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { codingAgents } from "../../domain/runner-names.ts"
import { query } from "../client/client.ts"
import { homeFile } from "../client/home.ts"
import { type ClientOptions, clientOptions } from "../client/service.ts"
import { escapeControls } from "../output/output.ts"
import { type Action, type Commands, commonFlags } from "../parsing/command.ts"
import { wordsUnder } from "../parsing/help.ts"
import { splitWords } from "../parsing/parse.ts"
import { route } from "../parsing/route.ts"

const LONGEST_LOOKUP_MS = 1000

type Candidate = readonly [word: string, description?: string | undefined]

/** Paths are left to the shell, which knows its own quoting. */
type Offer = ReadonlyArray<Candidate> | ":files" | ":folders"

/** From the files' names, since a Tab should not start the host. */
const agents = ({ home }: ClientOptions): Offer => {
  const files = [homeFile(home, "agents"), join(".drover", "agents")]
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder))
  const defined = files.flatMap((file) => /^[\p{L}\p{N}_.-]+(?=\.md$)/u.exec(file) ?? [])
  return [...new Set([...codingAgents, "shell", ...defined])].map((name) => [name])
}

const sessions: Action<Offer> = query("ps", {}, "as-found").pipe(
  Effect.timeout(LONGEST_LOOKUP_MS),
  Effect.map(({ outcome }) => outcome.sessions.map(({ session_id, title }): Candidate => [session_id, title])),
  Effect.orElseSucceed(() => []),
)

/** `kind` is what the help shows for the value. */
const valuesOf = (kind: string | undefined, choices: ReadonlyArray<string> | undefined): Action<Offer> => {
  if (choices !== undefined) return Effect.succeed(choices.map((choice) => [choice]))
  if (kind === undefined) return Effect.succeed([])
  if (/^(ID|PARENT|SOURCE)$/.test(kind)) return sessions
  if (kind === "AGENT") return Effect.map(clientOptions, agents)
  if (/^(FOLDER|PROJECT)$/.test(kind)) return Effect.succeed(":folders")
  return Effect.succeed(/FILE$|^PATH$/.test(kind) ? ":files" : [])
}

/** What may replace the last of the words: a line for each candidate, with a tab before its description. */
export const complete = (
  commands: Commands,
  summaries: Readonly<Record<string, string>>,
  words: ReadonlyArray<string>,
): Action<string> =>
  Effect.gen(function* () {
    const current = words.at(-1) ?? ""
    const { name, command, rest, wantsHelp } = route(commands, words.slice(0, -1))
    const flags = { ...command?.flags, ...commonFlags }
    const typed = splitWords(rest, flags)
    const takesFlags = !rest.includes("--")
    const [inline = ""] = (takesFlags && /^--[^=]+=/.exec(current)) || []
    const flagWord = inline.slice(0, -1) || rest.at(-1)
    const awaited = Object.values(flags).find((flag) => takesFlags && flag.placeholder && `--${flag.name}` === flagWord)

    const offer = yield* Effect.gen(function* () {
      if (awaited !== undefined)
        return yield* valuesOf(awaited.name === "agent" ? "AGENT" : awaited.placeholder, awaited.choices)
      if (takesFlags && current.startsWith("-"))
        return [...Object.values(flags), { name: "help", description: "Show the help", isRepeatable: false }]
          .filter((flag) => flag.isRepeatable || !typed.flags.has(`--${flag.name}`))
          .map((flag): Candidate => [`--${flag.name}`, flag.description])
      const verbs = (typed.operands.length === 0 ? wordsUnder(commands, name) : []).map((word): Candidate => {
        const path = `${name} ${word}`.trim()
        return [word, summaries[path] ?? commands[path]?.summary]
      })
      const operands = Object.values((!wantsHelp && command?.operands) || {})
      const operand = operands[typed.operands.length] ?? operands.find(({ usage }) => usage.includes("..."))
      const kind = name === "agents show" && operand ? "AGENT" : operand?.usage.replace(/[[\].]/g, "")
      const values = yield* valuesOf(kind, operand?.choices)
      return typeof values === "string" ? values : [...verbs, ...values]
    })
    if (typeof offer === "string") return `${offer}\n`
    return offer
      .filter(([word]) => `${inline}${word}`.startsWith(current))
      .map(([word, about]) => `${inline}${word}${about ? `\t${escapeControls(about.replace(/\s+/g, " "))}` : ""}\n`)
      .join("")
  })
