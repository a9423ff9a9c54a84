import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import type { RunSettings } from "../../domain/operations/control.ts"
import type { PageRequest } from "../../domain/operations/declare.ts"
import type { InputOf } from "../../domain/operations/index.ts"
import type { Refusal } from "../../domain/refusal.ts"
import { authorizationModes, runtimeNames, thinkingLevels, workspaceModes } from "../../domain/vocabulary.ts"
import type { ValuesOf } from "../parsing/command.ts"
import { flag } from "../parsing/flags.ts"
import { usageError } from "../parsing/parse.ts"
import { splitAssignment } from "./inputs.ts"

// The groups of flags that several commands share.

export const keyFlag = { idempotencyKey: flag.text("idempotency-key", "KEY", "Make it safe to repeat this command") }

export const thinkingFlag = { thinking: flag.choice("thinking", "LEVEL", thinkingLevels, "How hard the model thinks") }

export const setupFlags = {
  agent: flag.text("agent", "NAME", "The agent to run"),
  title: flag.text("title", "TEXT", "The session's title"),
  model: flag.text("model", "NAME", "The agent's model"),
  ...thinkingFlag,
  runtime: flag.choice("runtime", "NAME", runtimeNames, "Where the agent runs"),
  workspace: flag.choice("workspace", "KIND", workspaceModes, "Where it works"),
  baseRef: flag.text("base-ref", "REF", "The commit that a new worktree begins from"),
  bind: flag.list("bind", "NAME=PATH", "Give the agent a further folder"),
}

export const readSetup = (
  directory: string,
  flags: ValuesOf<typeof setupFlags>,
): Effect.Effect<InputOf<"create">, Refusal> =>
  Effect.map(
    Effect.forEach(flags.bind, (binding) => splitAssignment(setupFlags.bind, binding)),
    (pairs) => {
      const { agent, title, model, thinking, runtime, workspace, baseRef } = flags
      const bindings = pairs.length > 0 ? pairs.map(([name, path]) => ({ name, path: resolve(path) })) : undefined
      return { directory: resolve(directory), agent, title, model, thinking, runtime, workspace, baseRef, bindings }
    },
  )

export const authorizationFlags = {
  authorization: flag.choice("authorization", "MODE", authorizationModes, "How this run's permissions are answered"),
  yolo: flag.switch("yolo", "Allow every permission of this run"),
  maxTime: flag.timeLimit("max-time", "Fail the run after this long, such as 90s or 20m"),
}

export const readAuthorization = ({
  authorization,
  yolo,
  maxTime,
}: ValuesOf<typeof authorizationFlags>): Effect.Effect<Omit<RunSettings, "thinking">, Refusal> =>
  yolo && authorization !== undefined
    ? usageError("Give --yolo or --authorization, not both.")
    : Effect.succeed({ authorization: yolo ? "yolo" : authorization, maxTimeMs: maxTime })

export const pageFlags = {
  limit: flag.limit("At most this many records (100 by default, 500 at most)"),
  cursor: flag.text("cursor", "CURSOR", "Go on from the cursor that the last page gave"),
  maxBytes: flag.count("max-bytes", "At most about this many bytes"),
}

export const pageOf = ({ limit, cursor, maxBytes }: PageRequest): PageRequest => ({ limit, cursor, maxBytes })

export const expectedRunFlag = flag.text("expected-run", "RUN", "The run that must be active")
