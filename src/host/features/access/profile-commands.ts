import * as Effect from "effect/Effect"
import type { Caller } from "../../../domain/authority.ts"
import type { Decision } from "../../../domain/decisions/decision.ts"
import { decideProfile, type ProfileEvent, withdrawAuthority } from "../../../domain/decisions/profiles.ts"
import { enforceCaps } from "../../../domain/decisions/requests.ts"
import type { Event } from "../../../domain/events/index.ts"
import type { ProfileView, RequestedPolicy } from "../../../domain/operations/access.ts"
import { callerIdOf, type Profile } from "../../../domain/profile.ts"
import { attempt, type Refusal } from "../../../domain/refusal.ts"
import type { Policy } from "../../../domain/values.ts"
import { LogDatabase } from "../../../eventlog/database.ts"
import { EventLog } from "../../../eventlog/event-log.ts"
import type { Receipts } from "../../../eventlog/receipts.ts"
import type { Writer } from "../../../eventlog/writer.ts"
import { Profiles } from "../../../projections/profiles.ts"
import { Projections } from "../../../projections/projections.ts"
import { SessionStates } from "../../../projections/session-states.ts"
import { sessions, sessionsWithWork } from "../../../projections/sessions.ts"
import type { Changes } from "../../core/changes.ts"
import type { Handler } from "../../core/handler.ts"
import { type Acted, actOnce } from "../../core/idempotency.ts"
import { type Cause, Pipeline } from "../../core/pipeline.ts"
import type { Resolving } from "../../core/resolve.ts"
import { resolveSession } from "../../core/resolve.ts"
import type { Querying } from "../../core/snapshot.ts"
import { fromSnapshot } from "../../core/snapshot.ts"
import { Config } from "../../os/config.ts"
import { keptOf, readConnection } from "../../os/connections.ts"
import { requireFolder } from "../../os/folders.ts"
import { Home } from "../../os/home.ts"

/** Decides a change to a profile and appends it. The function that it gives is called inside a transaction. */
export const changer = (caller: Caller): Effect.Effect<(change: ProfileEvent) => void, never, EventLog | Profiles> =>
  Effect.map(Effect.all([EventLog, Profiles, Effect.clock]), ([log, profiles, clock]) => (change) => {
    const profile = change.data.name
    const stamp = {
      profile,
      sequence: log.nextSequence(),
      timestamp: clock.unsafeCurrentTimeMillis(),
      caller: caller.id,
    }
    const events = decideProfile(profiles.all().get(profile), change).map((event): Event => ({ ...event, ...stamp }))
    log.append(events)
    profiles.apply(events)
  })

const folders = (paths: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<string>, Refusal> =>
  Effect.forEach(paths, requireFolder)

const resolveScope = Effect.fnUntraced(function* (
  scope: RequestedPolicy["scope"],
  caller: Caller,
): Effect.fn.Return<Policy["scope"], Refusal, Resolving> {
  if (scope.kind === "all") return scope
  if (scope.kind === "projects") return { ...scope, paths: yield* folders(scope.paths) }
  const sessions = yield* Effect.forEach(scope.ids, (prefix) => resolveSession(caller, prefix))
  return { ...scope, ids: sessions.map(({ id }) => id) }
})

/** Links are resolved once, here, so that moving one later cannot widen the profile. */
const resolvePolicy = Effect.fnUntraced(function* (
  policy: RequestedPolicy,
  caller: Caller,
): Effect.fn.Return<Policy, Refusal, Resolving | Config | Home> {
  const home = yield* Home
  const settings = yield* (yield* Config).refresh
  yield* attempt(() => readConnection(home, settings, policy.connection))
  return {
    ...policy,
    scope: yield* resolveScope(policy.scope, caller),
    attachmentRoots: yield* folders(policy.attachmentRoots),
    exportRoots: yield* folders(policy.exportRoots),
  }
})

/** `identity` leaves the verifier out, so that a client which has lost its pending credential still gets the first outcome. */
const changeOnce = <const Outcome, Needs>(
  caller: Caller,
  key: string,
  identity: unknown,
  outcome: Outcome,
  prepare: Effect.Effect<ProfileEvent, Refusal, Needs>,
): Effect.Effect<Acted<Outcome>, Refusal, Needs | Changes | EventLog | Profiles | Receipts | Writer> =>
  actOnce(
    { caller: caller.id, key },
    identity,
    Effect.zipWith(changer(caller), prepare, (change, event) => () => {
      change(event)
      return { outcome, pending: false }
    }),
  )

const withCurrency = <Outcome extends { readonly name: string }>(
  acted: Acted<Outcome>,
  verifier: string,
): Effect.Effect<Acted<Outcome & { readonly credentialIsCurrent: boolean }>, never, Profiles> =>
  Effect.map(Profiles, ({ all }) => {
    const profile = all().get(acted.outcome.name)
    return {
      ...acted,
      outcome: { ...acted.outcome, credentialIsCurrent: profile?.verifier === verifier && profile.state !== "revoked" },
    }
  })

export const profilesCreate: Handler<
  "profiles-create",
  Resolving | Changes | Config | EventLog | Home | Profiles | Receipts | Writer
> = ({ name, policy, verifier, variables }, caller, key) =>
  changeOnce(
    caller,
    key,
    ["profiles-create", name, policy],
    { effect: "profile-created", name },
    Effect.map(resolvePolicy(policy, caller), (resolved) => ({
      type: "profile.created",
      data: { name, policy: resolved, verifier, variables: keptOf(variables) },
    })),
  ).pipe(Effect.flatMap((acted) => withCurrency(acted, verifier)))

/** Decides in every session that has work, and gives the events. The function that it gives is called inside a transaction. */
const sweeper = Effect.fnUntraced(function* (
  cause: Cause,
): Effect.fn.Return<
  (decide: (decision: Decision) => void) => ReadonlyArray<Event>,
  Refusal,
  LogDatabase | Pipeline | SessionStates | Projections
> {
  const db = yield* LogDatabase
  const pipeline = yield* Pipeline
  const states = yield* SessionStates
  yield* (yield* Projections).ready([sessions])
  return (decide) =>
    sessionsWithWork(db).flatMap((sessionId) => {
      const session = states.getUnlessQuarantined(sessionId)
      if (session === undefined) return []
      const verdict = pipeline.begin(cause)
      decide(verdict.on(session))
      pipeline.commit(verdict)
      return verdict.events
    })
})

/** A lower cap reaches the active runs in the same commit. */
export const profilesUpdate: Handler<
  "profiles-update",
  Resolving | Changes | Config | EventLog | Home | LogDatabase | Pipeline | Profiles | Receipts | Writer
> = ({ name, policy }, caller, key) =>
  actOnce(
    { caller: caller.id, key },
    ["profiles-update", name, policy],
    Effect.gen(function* () {
      const resolved = yield* resolvePolicy(policy, caller)
      const [change, sweep] = yield* Effect.all([changer(caller), sweeper({ caller, key })])
      return () => {
        change({ type: "profile.updated", data: { name, policy: resolved } })
        sweep(enforceCaps)
        return { outcome: { effect: "profile-updated" as const, name }, pending: false }
      }
    }),
  )

export const profilesRotate: Handler<"profiles-rotate", Changes | EventLog | Profiles | Receipts | Writer> = (
  { name, verifier },
  caller,
  key,
) =>
  changeOnce(
    caller,
    key,
    ["profiles-rotate", name],
    { effect: "profile-rotated", name },
    Effect.succeed({ type: "profile.rotated", data: { name, verifier } }),
  ).pipe(Effect.flatMap((acted) => withCurrency(acted, verifier)))

/** The revocation and all that follows from it in the sessions are one commit. */
export const profilesRevoke: Handler<
  "profiles-revoke",
  Changes | EventLog | LogDatabase | Pipeline | Profiles | Projections | Receipts | SessionStates | Writer
> = ({ name }, caller, key) =>
  actOnce(
    { caller: caller.id, key },
    ["profiles-revoke", name],
    Effect.gen(function* () {
      const [profiles, change, sweep] = yield* Effect.all([Profiles, changer(caller), sweeper({ caller, key })])
      return () => {
        change({ type: "profile.revoked", data: { name } })
        const callerId = callerIdOf(profiles.all().get(name) as Profile)
        const events = sweep((decision) => withdrawAuthority(decision, callerId))
        const interruptedRunIds = events.flatMap(({ type, runId }) => (type === "run.stopping" && runId) || [])
        const heldFollowUpIds = events.flatMap(({ type, data }) => (type === "input.held" ? data.inputId : []))
        return {
          outcome: { effect: "profile-revoked" as const, name, interruptedRunIds, heldFollowUpIds },
          pending: false,
        }
      }
    }),
  )

const viewOf = ({ name, state, policy, createdAtMs, updatedAtMs }: Profile): ProfileView => ({
  name,
  state,
  ...policy,
  createdAt: createdAtMs,
  updatedAt: updatedAtMs,
})

export const profilesList: Handler<"profiles-list", Querying | Profiles> = () =>
  Effect.flatMap(Profiles, ({ all }) =>
    fromSnapshot([], () => Effect.succeed({ profiles: [...all().values()].map(viewOf) })),
  )
