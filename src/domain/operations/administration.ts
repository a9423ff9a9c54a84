import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { RunId, SessionId } from "../id-schemas.ts"
import { AgentDefinition, RunnerCapabilities } from "../values.ts"
import { AbsolutePath, Count, Flag, query, stream, task } from "./declare.ts"

const agentLookup = {
  directory: about("The folder whose project definitions count too", AbsolutePath),
  path: about("The caller's `PATH`, on which the agents' programs are looked for", Schema.optional(Schema.String)),
}

const AgentView = Schema.Struct({
  ...AgentDefinition.fields,
  installed: Schema.Boolean,
  default: Schema.Boolean,
  capabilities: RunnerCapabilities,
})
export type AgentView = typeof AgentView.Type

const DefinitionProblem = Schema.Struct({ file: Schema.String, message: Schema.String })
export type DefinitionProblem = typeof DefinitionProblem.Type

const ActiveRun = Schema.Struct({ sessionId: SessionId, runId: RunId })
export type ActiveRun = typeof ActiveRun.Type

const ProjectionStatus = Schema.Struct({
  name: Schema.String,
  version: Count,
  sequence: about("The last event that it has applied", Count),
  lag: about("How many events it is behind the log", Count),
  state: about(
    "A `rebuilding` projection can be read meanwhile. Readers of one that is `building` wait for it.",
    Schema.Literal("ready", "rebuilding", "building"),
  ),
  builtThrough: about("The last event that a build under way has applied", Schema.optional(Count)),
})
export type ProjectionStatus = typeof ProjectionStatus.Type

const Difference = Schema.Struct({ projection: Schema.String, row: Schema.String, problem: Schema.String })
export type Difference = typeof Difference.Type

const Progress = Schema.Struct({
  kind: Schema.Literal("progress"),
  sequence: Count,
  head: about("The sequence of the log's last event", Count),
})

export const administrationOperations = {
  "agents-list": task({
    description: "List the agents, which of them are installed, and what each can do.",
    needs: "owner",
    input: agentLookup,
    outcome: { agents: Schema.Array(AgentView), problems: Schema.Array(DefinitionProblem) },
  }),
  "agents-show": task({
    description: "Show one agent's definition.",
    needs: "owner",
    input: { ...agentLookup, name: Schema.NonEmptyString },
    outcome: { agent: AgentView },
  }),
  "agents-validate": task({
    description: "Check one definition, by name or by file, or all of them.",
    needs: "owner",
    input: { ...agentLookup, name: Schema.optional(Schema.NonEmptyString), file: Schema.optional(AbsolutePath) },
    outcome: { valid: Schema.Array(Schema.String) },
  }),
  "projections-status": query({
    description: "Show each projection's version and position.",
    needs: "owner",
    input: {},
    outcome: { projections: Schema.Array(ProjectionStatus) },
  }),
  "projections-rebuild": stream({
    description: "Rebuild projections from the log while serving, and switch to them in one step.",
    needs: "owner",
    input: { names: Schema.optional(Schema.Array(Schema.String)) },
    outcome: Schema.Union(
      Progress,
      Schema.Struct({
        kind: Schema.Literal("result"),
        rebuilt: Schema.Array(Schema.String),
        projections: Schema.Array(ProjectionStatus),
        replayed: Schema.Boolean,
      }),
    ),
  }),
  "projections-verify": stream({
    description: "Rebuild the projections aside, and compare them with the live ones.",
    needs: "owner",
    input: {},
    outcome: Schema.Union(
      Progress,
      Schema.Struct({
        kind: Schema.Literal("result"),
        ok: Schema.Boolean,
        differenceCount: Count,
        differences: Schema.Array(Difference),
      }),
    ),
  }),
  "host-status": query({
    description: "Show the host's version, position and active runs.",
    needs: "owner",
    stable: true,
    input: {},
    outcome: {
      state: Schema.Literal("running"),
      draining: about("It is stopping, and takes no new work", Schema.Boolean),
      pid: Count,
      version: Schema.String,
      hostInstanceId: Schema.String,
      protocolRevision: Count,
      headSequence: about("The sequence of the log's last event", Count),
      activeRuns: Schema.Array(ActiveRun),
    },
  }),
  "host-restart": stream({
    description:
      "Have the host exit at once, and leave its runs to the next. One line names it, and the stream is cut when it has exited.",
    needs: "owner",
    stable: true,
    input: {},
    outcome: Schema.Struct({ pid: Count, replayed: Schema.Boolean }),
  }),
  "host-start": task({
    description:
      "Call off a stop that is waiting for runs. If it is too late for that, the connection is cut when the host has exited.",
    needs: "owner",
    stable: true,
    input: {},
    outcome: { calledOff: about("There was a stop to call off", Schema.Boolean) },
  }),
  "host-stop": stream({
    description:
      "Drain the host. One line names the runs left, and the stream is cut when the host has exited. A replay for an earlier host ends after that line.",
    needs: "owner",
    stable: true,
    input: { force: about("Cancel the active runs, rather than let them finish", Flag) },
    outcome: Schema.Struct({
      pid: about("It is null in the replay of a stop that found no host", Schema.NullOr(Count)),
      activeRuns: Schema.Array(ActiveRun),
      replayed: Flag,
    }),
  }),
}
