import { VERSION } from "../../domain/protocol.ts"
import { type Command, type Commands, commonFlags, type Flags } from "./command.ts"

const WIDTH = 80

const wrap = (text: string, width: number): ReadonlyArray<string> =>
  text.match(new RegExp(`\\S(?:.{0,${width - 2}}\\S)?(?=\\s|$)|\\S+`, "g")) ?? [""]

const section = (title: string, rows: ReadonlyArray<readonly [string, string]>): string => {
  const indent = Math.min(30, Math.max(0, ...rows.map(([left]) => left.length)) + 4)
  const margin = `\n${" ".repeat(indent)}`
  const line = ([left, right]: readonly [string, string]): string =>
    (left.length + 4 > indent ? `  ${left}${margin}` : `  ${left}`.padEnd(indent)) +
    wrap(right, WIDTH - indent).join(margin)
  return rows.length === 0 ? "" : `\n${title}\n${rows.map(line).join("\n")}\n`
}

const flagRows = (flags: Flags): ReadonlyArray<readonly [string, string]> =>
  Object.values(flags).map(({ name, placeholder, description, isRepeatable }) => [
    `--${name}${placeholder ? ` ${placeholder}` : ""}`,
    isRepeatable ? `${description} (repeatable)` : description,
  ])

const usageOf = (name: string, { operands = {}, flags = {} }: Command): string => {
  const needed = Object.values(flags).flatMap((spec) =>
    "isRequired" in spec ? `--${spec.name} ${spec.placeholder}` : [],
  )
  return ["drover", name, ...Object.values(operands).map(({ usage }) => usage), ...needed, "[flags]"].join(" ")
}

export const commandHelp = (name: string, command: Command, commands: Commands): string => {
  const { summary, details, examples = [], flags = {} } = command
  return [
    `${wrap(`${summary}.${details ? ` ${details}` : ""}`, WIDTH).join("\n")}\n`,
    `\nUsage\n  ${wrap(usageOf(name, command), WIDTH - 6).join("\n      ")}\n`,
    section(
      "Commands",
      wordsUnder(commands, name).map((word) => [word, commands[`${name} ${word}`]?.summary ?? ""]),
    ),
    section("Flags", flagRows(flags)),
    section("Common flags", flagRows(commonFlags)),
    examples.length > 0 ? `\nExamples\n${examples.map((example) => `  drover ${example}\n`).join("")}` : "",
  ].join("")
}

/** The words that may follow `group`, which is empty for the top level. */
export const wordsUnder = (commands: Commands, group: string): ReadonlyArray<string> => {
  const prefix = group && `${group} `
  const names = Object.keys(commands).filter((name) => name.startsWith(prefix))
  return [...new Set(names.map((name) => name.slice(prefix.length).replace(/ .*/, "")))]
}

export const groupHelp = (commands: Commands, summaries: Readonly<Record<string, string>>, group: string): string => {
  const rows = wordsUnder(commands, group).map((word) => {
    const name = `${group} ${word}`.trim()
    return [word, summaries[name] ?? commands[name]?.summary ?? ""] as const
  })
  const path = `drover ${group}`.trim()
  return [
    group === "" ? `Drover ${VERSION}: a durable host for coding-agent sessions.\n` : `${summaries[group]}.\n`,
    `\nUsage\n  ${path} COMMAND [flags]\n`,
    section("Commands", rows),
    group === ""
      ? '\nExamples\n  drover run claude "Fix the failing test" --detach\n  drover ps\n  drover attach\n'
      : "",
    `\nFor a command's flags, type: ${path} COMMAND --help\n`,
  ].join("")
}
