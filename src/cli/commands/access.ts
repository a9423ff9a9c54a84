import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import type { RequestedPolicy } from "../../domain/operations/access.ts"
import type { InputOf } from "../../domain/operations/index.ts"
import { Refusal, refusal } from "../../domain/refusal.ts"
import { authorizationModes, capabilities, PROFILE_NAME } from "../../domain/vocabulary.ts"
import { mutate, query } from "../client/client.ts"
import { requireOwner, storedCredentialFile } from "../client/credentials.ts"
import { reasonOf } from "../client/file-errors.ts"
import { clientOptions } from "../client/service.ts"
import { control } from "../output/control.ts"
import { styled, type Text } from "../output/output.ts"
import { nextStep, plural, stateCell } from "../output/phrases.ts"
import { respond } from "../output/records.ts"
import { table } from "../output/table.ts"
import { exactlyOne, given } from "../parsing/alternatives.ts"
import { type Action, type Commands, command, type ValuesOf } from "../parsing/command.ts"
import { flag, operand, repeatable } from "../parsing/flags.ts"
import { usageError } from "../parsing/parse.ts"
import { keyFlag } from "./settings.ts"

const name = operand.one("NAME")

const policyFlags = {
  capability: repeatable(flag.choice("capability", "NAME", capabilities, "What it may do")),
  all: flag.switch("all", "It may know of every session"),
  project: flag.list("project", "FOLDER", "It may know of this project's sessions"),
  session: flag.list("session", "ID", "It may know of this session and its Workers"),
  agent: flag.list("agent", "NAME", "It may give work only to this agent"),
  authorization: flag.choice(
    "authorization",
    "MODE",
    authorizationModes,
    "The highest mode of its runs (ask-for-approval by default)",
  ),
  connection: flag.text("connection", "NAME", "The env file, named in config.json, of the sessions that it creates"),
  attachmentRoot: flag.list("attachment-root", "FOLDER", "It may attach files from here"),
  exportRoot: flag.list("export-root", "FOLDER", "It may write exports here"),
}

const absolute = (paths: ReadonlyArray<string>): ReadonlyArray<string> => paths.map((path) => resolve(path))

const readPolicy = (flags: ValuesOf<typeof policyFlags>): Effect.Effect<RequestedPolicy, Refusal> =>
  flags.capability.length === 0
    ? usageError("--capability NAME is required.")
    : exactlyOne<RequestedPolicy["scope"]>("scope", {
        "--all": flags.all && Effect.succeed({ kind: "all" }),
        "--project": flags.project.length > 0 && Effect.succeed({ kind: "projects", paths: absolute(flags.project) }),
        "--session": flags.session.length > 0 && Effect.succeed({ kind: "sessions", ids: flags.session }),
      }).pipe(
        Effect.map((scope) => ({
          capabilities: [...new Set(flags.capability)],
          scope,
          cap: flags.authorization ?? "ask-for-approval",
          agents: flags.agent.length > 0 ? flags.agent : undefined,
          connection: flags.connection,
          attachmentRoots: absolute(flags.attachmentRoot),
          exportRoots: absolute(flags.exportRoot),
        })),
      )

const credentialFlags = {
  credentialStore: flag.switch("credential-store", "Keep the credential in the home, where --profile finds it"),
  credentialFile: flag.text("credential-file", "FILE", "Write the credential to this file"),
  ...keyFlag,
}

const onDisk = <A>(file: string, work: () => A): Effect.Effect<A, Refusal> =>
  Effect.try({
    try: work,
    catch: (cause) =>
      cause instanceof Refusal
        ? cause
        : refusal("storage_unwritable", `Cannot save the credential for ${file}: ${reasonOf(cause)}.`),
  })

type Issuing = "profiles-create" | "profiles-rotate"

/** Makes a credential, asks the host to accept it, and installs it only once the host has. */
const issueCredential = <Name extends Issuing>(
  operation: Name,
  input: Omit<InputOf<Name>, "verifier"> & { name: string; policy?: RequestedPolicy },
  flags: ValuesOf<typeof credentialFlags>,
): Action<void> =>
  Effect.gen(function* () {
    yield* requireOwner
    if (!PROFILE_NAME.test(input.name))
      return yield* usageError("A profile's name has up to 64 letters, digits, dashes and underscores.")
    const { home } = yield* clientOptions
    const credentialFile = yield* exactlyOne("credential's place", {
      "--credential-store": flags.credentialStore && Effect.succeed(storedCredentialFile(home, input.name)),
      "--credential-file": given(flags.credentialFile, (file) => Effect.succeed(resolve(file))),
    })
    const files = yield* Effect.promise(() => import("../client/pending-credentials.ts"))
    const pending = yield* onDisk(credentialFile, () =>
      files.preparePending(input.name, credentialFile, [operation, input.name, input.policy], flags.idempotencyKey),
    )

    const reply = yield* mutate<Issuing>(
      operation,
      { ...input, verifier: pending.verifier } as InputOf<Issuing>,
      pending.key,
    ).pipe(
      Effect.mapError((error) => {
        if (pending.isReused || error.is("outcome_unknown") || error.kind === "internal") {
          return new Refusal({
            ...error.body,
            message: `${error.message}\nThe credential for the key ${pending.key} is kept in ${pending.file}`,
          })
        }
        files.discardPending(pending)
        return error
      }),
    )
    const { credentialIsCurrent } = reply.outcome
    yield* onDisk(credentialFile, () =>
      credentialIsCurrent ? files.installPending(pending, credentialFile) : files.discardPending(pending),
    )
    // That settled an earlier attempt. Whoever types a command without a key means a new one, above all a new rotation.
    const wasEarlier = flags.idempotencyKey === undefined && pending.isReused && reply.replayed
    if (wasEarlier && (operation === "profiles-rotate" || !credentialIsCurrent))
      return yield* issueCredential(operation, input, flags)
    const useIt = `sessions list --profile ${input.name}${flags.credentialStore ? "" : ` --profile-credential-file ${credentialFile}`}`
    yield* respond(operation, { ...reply, outcome: { ...reply.outcome, credentialFile } }, () =>
      credentialIsCurrent
        ? [`The credential of ${input.name} is in ${credentialFile}.`, nextStep("Use it", useIt)]
        : `Done earlier under this key. ${credentialFile} is left as it is.`,
    )
  })

const create = command({
  summary: "Give another tool a declared part of Drover",
  examples: ["access profiles create ci --capability sessions:read --project . --credential-store"],
  operands: { name },
  flags: { ...policyFlags, ...credentialFlags },
  run: ({ name, ...flags }) =>
    Effect.flatMap(readPolicy(flags), (policy) =>
      issueCredential("profiles-create", { name, policy, variables: process.env as Record<string, string> }, flags),
    ),
})

const describeScope = ({ scope }: RequestedPolicy): string =>
  scope.kind === "all" ? "all" : (scope.kind === "projects" ? scope.paths : scope.ids).join(" ")

const describePolicy = (policy: RequestedPolicy): Text =>
  Object.entries({
    capabilities: policy.capabilities.join(" "),
    scope: describeScope(policy),
    authorization: policy.cap,
    agents: policy.agents?.join(" ") ?? "any",
    connection: policy.connection,
    "attachment roots": policy.attachmentRoots.join(" "),
    "export roots": policy.exportRoots.join(" "),
  }).map(([label, value]) => ["\n  ", styled("dim", label.padEnd(18)), value || "none"])

const update = command({
  summary: "Replace all that a profile may do",
  details: "What you leave out is taken away, or goes back to its default.",
  operands: { name },
  flags: { ...policyFlags, ...keyFlag },
  run: ({ name, ...flags }) =>
    Effect.flatMap(readPolicy(flags), (policy) =>
      control("profiles-update", { name, policy }, () => [
        `Replaced all that ${name} may do with:`,
        describePolicy(policy),
      ]),
    ),
})

const rotate = command({
  summary: "Replace a profile's credential",
  operands: { name },
  flags: credentialFlags,
  run: ({ name, ...flags }) => issueCredential("profiles-rotate", { name }, flags),
})

const revoke = command({
  summary: "End a profile, interrupt its runs and hold its follow-ups",
  operands: { name },
  flags: keyFlag,
  run: ({ name }) =>
    control("profiles-revoke", { name }, ({ interruptedRunIds, heldFollowUpIds }) => [
      `Revoked ${name}: ${plural(interruptedRunIds.length, "run")} interrupted, ${plural(heldFollowUpIds.length, "follow-up")} held.`,
      heldFollowUpIds.length > 0 ? nextStep("Take one over", "sessions queue adopt ID FOLLOW_UP") : "",
    ]),
})

const list = command({
  summary: "List the profiles",
  run: () =>
    Effect.flatMap(query("profiles-list", {}), (reply) => {
      const rows = reply.outcome.profiles.map((row) => [
        row.name,
        stateCell(row.state),
        row.cap,
        describeScope(row),
        row.capabilities.join(" ").replaceAll("sessions:", ""),
      ])
      return respond("profiles-list", reply, () =>
        rows.length === 0 ? "No profiles." : table(["PROFILE", "STATE", "CAP", "SCOPE", "CAPABILITIES"], rows),
      )
    }),
})

export const accessCommands: Commands = {
  "access profiles create": create,
  "access profiles update": update,
  "access profiles rotate": rotate,
  "access profiles revoke": revoke,
  "access profiles list": list,
}
