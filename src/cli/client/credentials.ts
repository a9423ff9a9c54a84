import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { AGENT_RUN_VARIABLE, CREDENTIAL_VARIABLE, holderOf } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { PROFILE_NAME } from "../../domain/vocabulary.ts"
import { reasonOf } from "./file-errors.ts"
import { type EnvironmentVariables, homeFile } from "./home.ts"
import { type Client, type ClientOptions, clientOptions } from "./service.ts"

export const storedCredentialFile = (home: string, profile: string): string =>
  join(homeFile(home, "credentials"), profile)

const profileOf = ({ profile, variables }: ClientOptions): string | undefined =>
  profile ?? (variables.DROVER_PROFILE || undefined)

/** Anything that names another identity counts, so that a slip never falls back to the owner's authority. */
export const actsAsOwner = (options: ClientOptions): boolean =>
  profileOf(options) === undefined &&
  options.profileCredentialFile === undefined &&
  !options.variables[CREDENTIAL_VARIABLE]

export const isOwner: Effect.Effect<boolean, never, Client> = Effect.map(clientOptions, actsAsOwner)

/** What the agents that this caller gives work to start with. Only the owner may send it. */
export const inheritedEnvironment = (options: ClientOptions): { inherited: EnvironmentVariables } | undefined =>
  actsAsOwner(options) ? { inherited: options.variables } : undefined

export const requireOwner: Effect.Effect<void, Refusal, Client> = Effect.flatMap(clientOptions, (options) => {
  if (!actsAsOwner(options)) return refusal("owner_only", "This command is for the owner alone, and takes no profile.")
  return options.variables[AGENT_RUN_VARIABLE] === "1"
    ? refusal(
        "owner_only",
        "An agent that Drover hosts cannot act as the owner. Use its drover MCP tools, or a profile.",
      )
    : Effect.void
})

/** A credential is plain ASCII, so whatever else an editor or a secret store put around it is dropped. */
const readCredential = (file: string, advice: string): Effect.Effect<string, Refusal> =>
  Effect.try({
    try: () => readFileSync(file, "latin1").replace(/[^\w.:-]/g, ""),
    catch: (cause) =>
      refusal("invalid_credential", `Cannot read the credential in ${file}: ${reasonOf(cause)}. ${advice}`),
  })

/** What to send. It is read for each connection, since a host that starts may replace the owner's secret. */
export const credential: Effect.Effect<string, Refusal, Client> = Effect.gen(function* () {
  const options = yield* clientOptions
  const { home, variables, profileCredentialFile } = options
  if (actsAsOwner(options))
    return yield* readCredential(homeFile(home, "ownerSecret"), "The next host makes a new one.")
  const profile = profileOf(options)
  if (profile !== undefined && !PROFILE_NAME.test(profile))
    return yield* refusal("invalid_credential", `"${profile}" is not a profile's name.`)
  const file = profileCredentialFile ?? (profile === undefined ? undefined : storedCredentialFile(home, profile))
  if (file !== undefined && profileCredentialFile === undefined && !existsSync(file))
    return yield* refusal(
      "invalid_credential",
      `No profile "${profile}" has a credential in this home. If it is kept in a file, add --profile-credential-file FILE.\nSee the profiles: drover access profiles list`,
    )
  const found =
    file === undefined
      ? variables[CREDENTIAL_VARIABLE]
      : yield* readCredential(file, "Name its file with --profile-credential-file.")
  const holder = found && holderOf(found)
  if (found && holder !== undefined && holder === (profile ?? holder)) return found
  return yield* refusal(
    "invalid_credential",
    `${file ?? CREDENTIAL_VARIABLE} does not hold a credential of ${profile ?? "a profile"}.`,
  )
})
