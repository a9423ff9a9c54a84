import * as Descriptor from "@effect/cli/CommandDescriptor"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import { type Commands, commonFlags } from "./command.ts"
import { wordsUnder } from "./help.ts"

const describe = (
  commands: Commands,
  summaries: Readonly<Record<string, string>>,
  name: string,
): Descriptor.Command<unknown> => {
  const command = commands[name]
  const flags = Object.values({ ...command?.flags, ...(command && commonFlags) })
  const options = Options.all(flags.map(({ parser, description }) => Options.withDescription(parser(), description)))
  const self = Descriptor.withDescription(
    Descriptor.make(name.split(" ").at(-1) || "drover", options),
    summaries[name] ?? command?.summary ?? "",
  )
  const [first, ...rest] = wordsUnder(commands, name).map((word): readonly [string, Descriptor.Command<unknown>] => [
    word,
    describe(commands, summaries, `${name} ${word}`.trim()),
  ])
  return first === undefined ? self : Descriptor.withSubcommands(self, [first, ...rest])
}

/** The library's bash script joins the words so far with "__", and then looks for them joined with commas. */
const mendNesting = (line: string): string =>
  /^\s*drover(,[\w-]+)+\)$/.test(line) ? line.replace(/,(?=.*,)/g, "__") : line

export const completionScript = (
  commands: Commands,
  summaries: Readonly<Record<string, string>>,
  shell: "bash" | "zsh" | "fish",
): Effect.Effect<string> => {
  const generate = {
    bash: Descriptor.getBashCompletions,
    zsh: Descriptor.getZshCompletions,
    fish: Descriptor.getFishCompletions,
  }
  return Effect.map(
    generate[shell](describe(commands, summaries, ""), "drover"),
    (lines) => `${(shell === "bash" ? lines.map(mendNesting) : lines).join("\n")}\n`,
  )
}
