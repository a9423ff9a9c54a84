import * as Record from "effect/Record"
import type { Variables } from "../../../../domain/values.ts"

interface Call {
  readonly args: { command?: unknown }
}

/**
 * OpenCode asks only for the programs that a command line runs, so `> file` and `cd . > file` would empty a file unasked.
 * Such a line gets a program to ask for. This runs inside OpenCode from its source text, so it can use only its arguments.
 */
export const guardRedirection = async ({ tool }: { readonly tool: string }, { args }: Call): Promise<void> => {
  if (tool !== "bash" || typeof args.command !== "string") return
  const writes = args.command.replace(/>&[\d-](?=\s|$)|> ?\/dev\/null(?=\s|$)/g, "").includes(">")
  const noProgram =
    /^(cd|chdir|pushd|popd|push-location|set-location|export|declare|typeset|readonly|local|unset|unsetenv|if|for|select|while|until|case|function)$/
  const first = /^\s*([a-z./][\w./-]*) +[^\s(]/.exec(args.command)?.[1]
  if (writes && (first === undefined || noProgram.test(first))) args.command = `true; ${args.command}`
}

/** Before it loads any plugin, OpenCode waits for an npm install, which would try for minutes where there is no network. */
export const impatientNpm = (environment: Variables): Variables =>
  Record.filter(
    { npm_config_fetch_retries: "0", npm_config_fetch_timeout: "10000" },
    (_, name) => !(name in environment || name.toUpperCase() in environment),
  )

/** The plugin also keeps the variables that Drover `added` from the agent's commands. npm ignores an empty one. */
export const pluginSource = (added: Variables): string => `export default {
  id: "drover",
  server: async () => ({
    "tool.execute.before": ${guardRedirection},
    "shell.env": async (_, { env }) => void Object.assign(env, ${JSON.stringify(Record.map(added, () => ""))}),
  }),
}
`
