import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Event } from "../domain/events/index.ts"
import { evolveProfile, type Profile } from "../domain/profile.ts"
import { EventLog } from "../eventlog/event-log.ts"
import { Writer } from "../eventlog/writer.ts"

export interface ProfilesService {
  readonly all: () => ReadonlyMap<string, Profile>
  /** Call it inside the transaction that appends the events. */
  readonly apply: (events: ReadonlyArray<Event>) => void
}

const folded = (before: ReadonlyMap<string, Profile>, events: ReadonlyArray<Event>): ReadonlyMap<string, Profile> => {
  const profiles = new Map(before)
  for (const event of events) {
    if (event.profile === undefined) continue
    const profile = evolveProfile(profiles.get(event.profile), event)
    if (profile !== undefined) profiles.set(profile.name, profile)
  }
  return profiles
}

const make = Effect.gen(function* () {
  const log = yield* EventLog
  const writer = yield* Writer
  const profiles = writer.cell(folded(new Map(), log.ofProfiles()))
  return Profiles.of({ all: profiles.get, apply: (events) => profiles.set(folded(profiles.get(), events)) })
})

/** Profiles are few, so each host folds them from the log before it serves, and no stored copy can go stale. */
export class Profiles extends Context.Tag("Profiles")<Profiles, ProfilesService>() {
  static readonly layer: Layer.Layer<Profiles, never, EventLog | Writer> = Layer.effect(Profiles, make)
}
