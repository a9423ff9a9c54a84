import type { Caller } from "./authority.ts"
import type { Event } from "./events/index.ts"
import type { KeptEnvironment, Policy } from "./values.ts"

/** A part of Drover that the owner has given to another tool. */
export interface Profile {
  readonly name: string
  /** How many profiles have had this name, counting this one. A name is free again once it is revoked. */
  readonly generation: number
  /** A disabled profile works again once it is rotated. */
  readonly state: "active" | "disabled" | "revoked"
  readonly policy: Policy
  /** The SHA-256 of its credential. */
  readonly verifier: string
  /** The sequence at which that credential was accepted. */
  readonly credentialSince: number
  /** What the log kept of the owner's environment when the profile was made. */
  readonly variables: KeptEnvironment["variables"]
  readonly createdAtMs: number
  readonly updatedAtMs: number
  /** The sequence of its last event. Whatever was authorized under an earlier one has lapsed. */
  readonly revision: number
}

export const evolveProfile = (profile: Profile | undefined, event: Event): Profile | undefined => {
  const stamp = { updatedAtMs: event.timestamp, revision: event.sequence }
  if (event.type === "profile.created") {
    const generation = (profile?.generation ?? 0) + 1
    return {
      ...event.data,
      ...stamp,
      generation,
      state: "active",
      credentialSince: event.sequence,
      createdAtMs: event.timestamp,
    }
  }
  if (profile === undefined || profile.state === "revoked") return profile
  switch (event.type) {
    case "profile.updated":
      return { ...profile, ...stamp, policy: event.data.policy }
    case "profile.rotated":
      return { ...profile, ...stamp, verifier: event.data.verifier, credentialSince: event.sequence, state: "active" }
    case "profile.revoked":
      return { ...profile, ...stamp, state: "revoked" }
    default:
      // An event that cannot be read may have been a revocation.
      return { ...profile, ...stamp, state: "disabled" }
  }
}

export const callerIdOf = ({ name, generation }: Profile): string =>
  `profile:${name}${generation > 1 ? `#${generation}` : ""}`

export const callerOf = (profile: Profile): Caller => {
  const { connection, ...authority } = profile.policy
  return {
    id: callerIdOf(profile),
    ...authority,
    revision: profile.revision,
    environment: { variables: profile.variables, connection },
  }
}
