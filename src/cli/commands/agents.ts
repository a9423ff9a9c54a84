import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import type { AgentView } from "../../domain/operations/administration.ts"
import { query } from "../client/client.ts"
import { styled } from "../output/output.ts"
import { indent } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { fields, table } from "../output/table.ts"
import { type Commands, command } from "../parsing/command.ts"
import { flag, operand } from "../parsing/flags.ts"

const dir = flag.text("dir", "FOLDER", "Use that project's definitions, rather than this one's")

const lookup = (folder = "."): { directory: string; path: string | undefined } => ({
  directory: resolve(folder),
  path: process.env.PATH,
})

/** Short enough for all of them to fit a row of 80 columns. */
const shortNames: Readonly<Record<string, string>> = {
  steering: "steer",
  questions: "ask",
  attachments: "attach",
  models: "model",
  mcpServers: "mcp",
}

const abilities = ({ capabilities }: AgentView, names: typeof shortNames = {}): string =>
  Object.entries(capabilities)
    .flatMap(([name, has]) => (has ? (names[name] ?? name) : []))
    .join(" ")

const list = command({
  summary: "List the agents, which are installed, and what each can do",
  flags: { dir },
  run: ({ dir }) =>
    Effect.flatMap(query("agents-list", lookup(dir)), (reply) => {
      const { agents, problems } = reply.outcome
      const rows = agents.map((agent) => [
        agent.default ? `${agent.name} *` : agent.name,
        agent.source,
        agent.installed ? "yes" : "no",
        abilities(agent, shortNames),
      ])
      return respond("agents-list", reply, () =>
        Effect.map(table(["AGENT", "SOURCE", "INSTALLED", "SUPPORTS"], rows), (text) => [
          text,
          agents.some((agent) => agent.default) ? styled("dim", "\n* the default") : "",
          problems.map(({ message }) => styled("yellow", `\n${message}`)),
        ]),
      )
    }),
})

const show = command({
  summary: "Show an agent's definition",
  operands: { name: operand.one("NAME") },
  flags: { dir },
  run: ({ name, dir }) =>
    Effect.flatMap(query("agents-show", { ...lookup(dir), name }), (reply) => {
      const { instructions, capabilities: _, ...definition } = reply.outcome.agent
      const shown = Object.entries(definition).map(([key, value]) => [
        key,
        typeof value === "string" ? value : JSON.stringify(value),
      ])
      return respond("agents-show", reply, () =>
        Effect.map(fields({ ...Object.fromEntries(shown), supports: abilities(reply.outcome.agent) }), (text) => [
          text,
          instructions && `\n\n${indent(instructions)}`,
        ]),
      )
    }),
})

const validate = command({
  summary: "Check one definition, by name or file, or all of them",
  operands: { subject: operand.optional("NAME|FILE") },
  flags: { dir },
  run: ({ subject, dir }) => {
    const which = subject !== undefined && /\/|\.md$/.test(subject) ? { file: resolve(subject) } : { name: subject }
    return Effect.flatMap(query("agents-validate", { ...lookup(dir), ...which }), (reply) =>
      respond("agents-validate", reply, () => `Valid: ${reply.outcome.valid.join(", ")}`),
    )
  },
})

export const agentCommands: Commands = { "agents list": list, "agents show": show, "agents validate": validate }
