import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { InputId, RunId } from "../id-schemas.ts"
import { Policy, Strings, Variables } from "../values.ts"
import { PROFILE_NAME } from "../vocabulary.ts"
import { AbsolutePath, Count, command, query } from "./declare.ts"

const name = Schema.String.pipe(
  Schema.pattern(PROFILE_NAME, {
    message: () => "a profile's name has up to 64 letters, digits, dashes and underscores",
  }),
)

const verifier = about(
  "The SHA-256 of the credential, in hex. The client makes the credential, and sends only this.",
  Schema.String.pipe(Schema.pattern(/^[0-9a-f]{64}$/)),
)

const Paths = Schema.Array(AbsolutePath)

const policy = Schema.Struct({
  ...Policy.fields,
  scope: Schema.Union(
    Schema.Struct({ kind: Schema.Literal("all") }),
    Schema.Struct({ kind: Schema.Literal("projects"), paths: Paths.pipe(Schema.minItems(1), Schema.maxItems(100)) }),
    Schema.Struct({ kind: Schema.Literal("sessions"), ids: Strings.pipe(Schema.minItems(1), Schema.maxItems(500)) }),
  ),
  attachmentRoots: Paths,
  exportRoots: Paths,
})

/** A policy as it is asked for, before its folders and sessions are resolved. */
export type RequestedPolicy = typeof policy.Type

const credentialIsCurrent = about(
  "Whether that credential still works. It is worked out anew for a replay.",
  Schema.Boolean,
)

const ProfileView = Schema.Struct({
  name: Schema.String,
  state: Schema.Literal("active", "disabled", "revoked"),
  ...Policy.fields,
  createdAt: about("In milliseconds since 1970", Count),
  updatedAt: about("In milliseconds since 1970", Count),
})
export type ProfileView = typeof ProfileView.Type

export const accessOperations = {
  "profiles-create": command({
    description: "Give another tool a declared part of Drover.",
    needs: "owner",
    input: {
      name,
      policy,
      verifier,
      variables: about("The `PATH`, `HOME` and locale that its new sessions start with", Variables),
    },
    outcome: { effect: Schema.Literal("profile-created"), name: Schema.String, credentialIsCurrent },
  }),
  "profiles-update": command({
    description: "Replace all that a profile may do, and end its open streams.",
    needs: "owner",
    input: { name, policy },
    outcome: { effect: Schema.Literal("profile-updated"), name: Schema.String },
  }),
  "profiles-rotate": command({
    description: "Replace a profile's credential, and end its open streams.",
    needs: "owner",
    input: { name, verifier },
    outcome: { effect: Schema.Literal("profile-rotated"), name: Schema.String, credentialIsCurrent },
  }),
  "profiles-revoke": command({
    description: "End a profile: its streams are cut, its runs interrupted and its follow-ups held.",
    needs: "owner",
    input: { name },
    outcome: {
      effect: Schema.Literal("profile-revoked"),
      name: Schema.String,
      interruptedRunIds: Schema.Array(RunId),
      heldFollowUpIds: Schema.Array(InputId),
    },
  }),
  "profiles-list": query({
    description: "List the profiles.",
    needs: "owner",
    input: {},
    outcome: { profiles: Schema.Array(ProfileView) },
  }),
}
