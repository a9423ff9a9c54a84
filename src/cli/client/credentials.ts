import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { AGENT_RUN_VARIABLE, CREDENTIAL_VARIABLE, holderOf, PROFILE_NAME } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import { reasonOf } from "./file-errors.ts"
import { homeFile } from "./home.ts"

export interface IdentityFlags {
  readonly profile: string | undefined
  readonly profileCredentialFile: string | undefined
}

/** Who the command acts as. */
export class Identity extends Context.Reference<Identity>()("Identity", {
  defaultValue: (): IdentityFlags => ({ profile: undefined, profileCredentialFile: undefined }),
}) {}

export const storedCredentialFile = (profile: string): string => join(homeFile("credentials"), profile)

const profileName = Effect.map(Identity, ({ profile }) => profile ?? (process.env.DROVER_PROFILE || undefined))

/** Anything that names another identity counts, so that a slip never falls back to the owner's authority. */
export const isOwner: Effect.Effect<boolean> = Effect.zipWith(
  profileName,
  Identity,
  (profile, { profileCredentialFile }) =>
    profile === undefined && profileCredentialFile === undefined && !process.env[CREDENTIAL_VARIABLE],
)

export const requireOwner: Effect.Effect<void, Refusal> = Effect.flatMap(isOwner, (owner) => {
  if (!owner) return refusal("owner_only", "This command is for the owner alone, and takes no profile.")
  return process.env[AGENT_RUN_VARIABLE] === "1"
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
export const credential: Effect.Effect<string, Refusal> = Effect.gen(function* () {
  if (yield* isOwner) return yield* readCredential(homeFile("ownerSecret"), "The next host makes a new one.")
  const [profile, { profileCredentialFile }] = [yield* profileName, yield* Identity]
  if (profile !== undefined && !PROFILE_NAME.test(profile))
    return yield* refusal("invalid_credential", `"${profile}" is not a profile's name.`)
  const file = profileCredentialFile ?? (profile === undefined ? undefined : storedCredentialFile(profile))
  if (file !== undefined && profileCredentialFile === undefined && !existsSync(file))
    return yield* refusal(
      "invalid_credential",
      `No profile "${profile}" has a credential in this home. If it is kept in a file, add --profile-credential-file FILE.\nSee the profiles: drover access profiles list`,
    )
  const found =
    file === undefined
      ? (process.env[CREDENTIAL_VARIABLE] ?? "")
      : yield* readCredential(file, "Name its file with --profile-credential-file.")
  const holder = holderOf(found)
  if (holder !== undefined && holder === (profile ?? holder)) return found
  return yield* refusal(
    "invalid_credential",
    `${file ?? CREDENTIAL_VARIABLE} does not hold a credential of ${profile ?? "a profile"}.`,
  )
})
