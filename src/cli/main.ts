import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { VERSION } from "../domain/protocol.ts"
import { asRefusal, type Refusal, refusal } from "../domain/refusal.ts"
import { homeOf } from "./client/home.ts"
import { Client, type ClientOptions, type ClientService } from "./client/service.ts"
import { commands, completing, groupSummaries } from "./commands/index.ts"
import { makeOutput, Output, print } from "./output/output.ts"
import { printFailure } from "./output/records.ts"
import { type Command, commonFlags, type ValuesOf } from "./parsing/command.ts"
import { commandHelp, groupHelp, wordsUnder } from "./parsing/help.ts"
import { parseFlags, parseOperands, splitWords, usageError } from "./parsing/parse.ts"
import { route } from "./parsing/route.ts"
import { didYouMean } from "./parsing/suggest.ts"

const argv = process.argv.slice(2)
// The words after `__complete` are a line that is half typed, so they are neither routed nor parsed.
const { name, command, rest, wantsHelp } =
  argv[0] === "__complete"
    ? { name: "", command: completing(argv.slice(1)), rest: [], wantsHelp: false }
    : route(commands, argv)
const flags = { ...command?.flags, ...commonFlags }
const words = splitWords(rest, flags)
const has = (...names: ReadonlyArray<string>): boolean => names.some((flag) => words.flags.has(flag))

/** What other tools call a command. */
const borrowedWords = new Map(
  Object.entries({ cancel: ["kill"], stop: ["kill", "host stop"], logs: ["attach"], ls: ["ps"], rm: ["clean"] }),
)

const runGroup: Effect.Effect<void, Refusal, Output> = Effect.suspend(() => {
  const [unknown] = words.operands
  if (name === "" && (has("--version", "-V", "-v") || unknown === "version")) return print(VERSION)
  if (unknown !== undefined) {
    const elsewhere = [...Object.keys(groupSummaries), ...Object.keys(commands)].find((other) =>
      other.endsWith(` ${unknown}`),
    )
    const meant = name === "" && (borrowedWords.get(unknown)?.join('" or "') ?? elsewhere)
    const hint = meant ? ` Did you mean "${meant}"?` : didYouMean(unknown, wordsUnder(commands, name))
    return usageError(`Unknown command "${unknown.slice(0, 80)}".${hint}`)
  }
  const help = print(groupHelp(commands, groupSummaries, name).trimEnd())
  if (has("--help", "-h")) return help
  return Effect.zipRight(
    parseFlags(words, flags),
    wantsHelp || name === "" ? help : usageError(`A command is missing: ${wordsUnder(commands, name).join(", ")}.`),
  )
})

let client: ClientService | undefined

const runCommand = (chosen: Command): Effect.Effect<unknown, Refusal, Output> =>
  Effect.gen(function* () {
    if (wantsHelp || has("--help", "-h")) return yield* print(commandHelp(name, chosen, commands).trimEnd())
    if (process.platform === "win32")
      return yield* refusal(
        "unsupported_platform",
        "Drover runs on Linux and macOS. On Windows, install it inside WSL.",
      )
    const values = { ...(yield* parseFlags(words, flags)), ...(yield* parseOperands(words, chosen)) }
    const { noStart, idempotencyKey, profile, profileCredentialFile } = values as ValuesOf<typeof commonFlags> & {
      idempotencyKey?: string
    }
    const options: ClientOptions = {
      home: homeOf(process.env),
      variables: process.env,
      umask: process.umask(),
      profile,
      profileCredentialFile,
      programFolder: __dirname,
      mayStartHost: !noStart,
      upgradesHost: true,
      idempotencyKey,
      memory: { hasReachedHost: false },
    }
    client = { options, refused: undefined }
    return yield* Effect.provideService(chosen.run(values), Client, client)
  })

const withHelpHint = (error: Refusal): Refusal =>
  error.is("invalid_usage") ? usageError(`${error.message}\nSee: ${`drover ${name}`.trim()} --help`) : error

const color = has("--no-color") ? "never" : words.flags.get("--color")?.[0]?.[0]
const output = makeOutput(has("--json", "--jsonl"), color === "always" || color === "never" ? color : "auto")

;(command === undefined ? runGroup : runCommand(command)).pipe(
  Effect.catchAllCause((cause) => printFailure(withHelpHint(asRefusal(Cause.squash(cause))), command, client?.refused)),
  // Every write has been taken by now, and nothing that is still open, such as stdin, should keep the command alive.
  Effect.map((code) => process.exit(typeof code === "number" ? code : 0)),
  Effect.provideService(Output, output),
  Effect.runFork,
)
