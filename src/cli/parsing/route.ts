import { type Command, type Commands, commonFlags } from "./command.ts"
import { wordsUnder } from "./help.ts"

interface Route {
  /** The command's name, or its group's where the words end early. */
  readonly name: string
  readonly command: Command | undefined
  readonly rest: ReadonlyArray<string>
  readonly wantsHelp: boolean
}

/** Finds the words that name a command. Common flags may come before them. */
export const route = (commands: Commands, argv: ReadonlyArray<string>): Route => {
  let name = ""
  let wantsHelp = false
  const rest: Array<string> = []
  for (let index = 0; index < argv.length; index += 1) {
    const word = argv[index]
    if (word === undefined) break
    const next = wordsUnder(commands, name)
    const common = Object.values(commonFlags).find((flag) => `--${flag.name}` === word.split("=")[0])
    if (next.includes(word)) name = `${name} ${word}`.trim()
    else if (word === "help" && (commands[name] === undefined || index === argv.length - 1)) wantsHelp = true
    else if (common !== undefined && commands[name] === undefined) {
      const takesNext =
        common.placeholder !== undefined && !word.includes("=") && !next.some((verb) => verb === argv[index + 1])
      rest.push(word, ...(takesNext ? argv.slice(++index, index + 1) : []))
    } else return { name, command: commands[name], rest: [...rest, ...argv.slice(index)], wantsHelp }
  }
  return { name, command: commands[name], rest, wantsHelp }
}
