import * as Schema from "effect/Schema"
import { Policy, Variables } from "../values.ts"
import { event } from "./declare.ts"

const name = Schema.String

export const profileEvents = {
  "profile.created": event("A profile was made.", {
    name,
    policy: Policy,
    verifier: Schema.String,
    variables: Variables,
  }),
  "profile.updated": event("A profile has a new policy.", { name, policy: Policy }),
  "profile.rotated": event("A profile has a new credential.", { name, verifier: Schema.String }),
  "profile.revoked": event("A profile has ended.", { name }),
  "profile.disabled": event("A profile came back from a backup, and does not work until it is rotated.", { name }),
}
