import { randomBytes } from "node:crypto"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import type { Caller } from "../../domain/authority.ts"
import type { SessionId } from "../../domain/ids.ts"
import { callerIdOf, callerOf, type Profile } from "../../domain/profile.ts"
import { credentialFor, holderOf } from "../../domain/protocol.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { AuthorizationMode } from "../../domain/vocabulary.ts"
import { EventLog } from "../../eventlog/event-log.ts"
import { Profiles } from "../../projections/profiles.ts"
import { SessionStates } from "../../projections/session-states.ts"
import { sha256 } from "../os/digest.ts"
import { holderOfSession, hostedCaller } from "./hosted-callers.ts"
import { matchesVerifier } from "./owner-secret.ts"

export interface Hosting {
  readonly newCredential: string
  readonly accept: (credential: string) => void
}

export interface AuthoritiesService {
  /** The caller that a credential other than the owner's stands for. */
  readonly identify: (credential: string) => Effect.Effect<Caller, Refusal>
  /** Lets a session's agent call with one credential, until the scope closes. Only memory has it: this host's, and its keeper's. */
  readonly host: (sessionId: SessionId) => Effect.Effect<Hosting, never, Scope>
  /** Why a caller's authority no longer holds, if it does not. */
  readonly lapse: (caller: Caller) => Refusal | undefined
  /** Fails as soon as it no longer holds. */
  readonly untilLapsed: (caller: Caller) => Effect.Effect<never, Refusal>
  /** An author's cap as it is today. It is undefined for one that has been revoked. */
  readonly capOf: (callerId: string) => AuthorizationMode | undefined
}

/** The same for every cause, so that it tells a stranger nothing about which profiles exist. */
export const invalidCredential = (): Refusal =>
  refusal(
    "invalid_credential",
    "The credential is not valid. It may have been rotated, revoked, or disabled by a restore.",
  )

const NOBODY = "0".repeat(64)

/** How long a call waits for its agent's keeper, when that is slower to answer a new host than its agent is to call. */
const GREETING_PATIENCE_MS = 30_000

const make = Effect.gen(function* () {
  const profiles = yield* Profiles
  const log = yield* EventLog
  const states = yield* SessionStates
  const hosted = new Map<string, { readonly sessionId: SessionId; readonly verifier: string }>()
  /** The holders whose keepers have not yet said what their credential is. */
  const expected = new Map<string, Deferred.Deferred<void>>()
  const watchers = new Set<() => void>()
  log.onCommit((events) => {
    if (events.some(({ profile }) => profile !== undefined)) for (const check of watchers) check()
  })

  const profileOf = (callerId: string): Profile | undefined => {
    const profile = profiles.all().get(/^profile:([^#]*)/.exec(callerId)?.[1] ?? "")
    return profile !== undefined && callerIdOf(profile) === callerId ? profile : undefined
  }

  const lapse = ({ id, revision }: Caller): Refusal | undefined => {
    if (revision === undefined) return undefined
    const profile = profileOf(id)
    if (profile?.revision === revision) return undefined
    return profile?.state === "active" && profile.credentialSince <= revision
      ? refusal("profile_changed", "The profile has been changed. Run the command again.")
      : invalidCredential()
  }

  const identify = (holder: string, credential: string): Effect.Effect<Caller, Refusal> => {
    const profile = profiles.all().get(holder)
    const agent = hosted.get(holder)
    const isGenuine = matchesVerifier(credential, (profile ?? agent)?.verifier ?? NOBODY)
    const session = isGenuine && agent !== undefined ? states.getUnlessQuarantined(agent.sessionId) : undefined
    if (session !== undefined) return Effect.succeed(hostedCaller(session, (author) => profileOf(author)?.policy))
    return isGenuine && profile?.state === "active" ? Effect.succeed(callerOf(profile)) : invalidCredential()
  }

  return Authorities.of({
    identify: (credential) => {
      const holder = holderOf(credential) ?? ""
      const greeted = expected.get(holder)
      return greeted === undefined
        ? identify(holder, credential)
        : Effect.flatMap(Effect.timeoutOption(greeted, GREETING_PATIENCE_MS), () => identify(holder, credential))
    },
    host: Effect.fnUntraced(function* (sessionId) {
      const holder = holderOfSession(sessionId)
      const entry = { sessionId, verifier: NOBODY }
      const greeted = yield* Deferred.make<void>()
      const stopExpecting = (): void => {
        if (expected.get(holder) === greeted) expected.delete(holder)
        Deferred.unsafeDone(greeted, Effect.void)
      }
      expected.set(holder, greeted)
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => {
          if (hosted.get(holder) === entry) hosted.delete(holder)
          stopExpecting()
        }),
      )
      return {
        newCredential: credentialFor(holder, randomBytes(32).toString("base64url")),
        accept: (credential: string) => {
          hosted.set(holder, Object.assign(entry, { verifier: sha256(credential) }))
          stopExpecting()
        },
      }
    }),
    lapse,
    untilLapsed: (caller) =>
      Effect.async<never, Refusal>((resume) => {
        const check = (): void => {
          const reason = lapse(caller)
          if (reason === undefined) return
          watchers.delete(check)
          resume(reason)
        }
        watchers.add(check)
        check()
        return Effect.sync(() => watchers.delete(check))
      }),
    capOf: (callerId) => {
      const profile = profileOf(callerId)
      return profile?.state === "revoked" ? undefined : profile?.policy.cap
    },
  })
})

/** Who callers other than the owner are, and for how long that holds. */
export class Authorities extends Context.Tag("Authorities")<Authorities, AuthoritiesService>() {
  static readonly layer: Layer.Layer<Authorities, never, Profiles | EventLog | SessionStates> = Layer.effect(
    Authorities,
    make,
  )
}
