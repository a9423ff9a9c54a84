import type { NewEvent } from "../events/index.ts"
import type { Profile } from "../profile.ts"
import { refusal } from "../refusal.ts"
import type { Decision } from "./decision.ts"
import { holdRevoked } from "./starting.ts"
import { requestStop } from "./stopping.ts"

export type ProfileEvent = Extract<NewEvent, { readonly type: `profile.${string}` }>

/** Whether an event may happen to a profile. It gives the events to append, or throws a refusal. */
export const decideProfile = (profile: Profile | undefined, event: ProfileEvent): ReadonlyArray<ProfileEvent> => {
  const { name } = event.data
  if (event.type === "profile.created") {
    if (profile === undefined || profile.state === "revoked") return [event]
    throw refusal(
      "profile_exists",
      `The profile ${name} exists. Change it with: drover access profiles update (or rotate) ${name}`,
    )
  }
  if (profile === undefined)
    throw refusal("profile_not_found", `There is no profile "${name}". See: drover access profiles list`)
  if (profile.state !== "revoked") return [event]
  if (event.type === "profile.revoked") return []
  throw refusal(
    "profile_revoked",
    `The profile ${name} has been revoked. Make a new one with: drover access profiles create ${name}`,
  )
}

/** Interrupts the run and holds the follow-ups that a caller who has just been revoked had a hand in. */
export const withdrawAuthority = (decision: Decision, callerId: string): void => {
  const { run } = decision.session
  holdRevoked(decision)
  if (run !== undefined && [run.input, run.replacement].some((input) => input?.authors?.includes(callerId))) {
    requestStop(decision, run, "profile_revoked")
  }
}
