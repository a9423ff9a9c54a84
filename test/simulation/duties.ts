import assert from "node:assert/strict"
import * as Effect from "effect/Effect"
import { Authorities } from "../../src/host/core/authorities.ts"

/** What hosts and keepers owe to a run between them. It is judged by the log, the wires and the agents, never by their own state. */
export class Duties {
  /** How long the log was at each crash of a host. */
  #crashes = []
  /** The inputs whose environments no process has any more. */
  #lostEnvironments = new Set()
  /** The inputs of which no process can tell any more what they came with. */
  #forgotten = new Set()

  constructor(world) {
    this.world = world
  }

  #keepersOf(session) {
    return this.world.keepers.all.filter(({ sessionId }) => sessionId === session.id)
  }

  noteCrash() {
    this.#crashes.push(this.world.model.events.length)
  }

  /** Call it when a host or a keeper has gone. */
  noteLostEnvironments() {
    const { model, host } = this.world
    model.catchUp()
    for (const { id, end, accepted, session } of model.inputs.values()) {
      if (end !== undefined || (!host.isDead && accepted.sequence > host.foundEvents)) continue
      const sources = this.#keepersOf(session).filter(
        ({ isGone, greetedHost }) => !isGone || (greetedHost === host && !host.isDead),
      )
      if (!sources.some(({ told }) => told.environments.has(id))) this.#lostEnvironments.add(id)
      if (!sources.some(({ told }) => told.inputs.has(id))) this.#forgotten.add(id)
    }
  }

  /** An input runs with its sender's environment. If that is gone, it runs only after its queue has stood paused. */
  checkEnvironment(inputId, sender) {
    const { model, clients } = this.world
    const { accepted, session, startedAt } = model.inputs.get(inputId)
    const sent = clients.senders.get(accepted.data.text)
    if (sent === undefined || sent === sender) return
    assert(this.#lostEnvironments.has(inputId), `${inputId} ran without its environment, which was not lost`)
    const hasPaused = session.history.some(
      ({ sequence, isPaused }, index) =>
        isPaused && sequence < startedAt && session.history[index + 1].sequence > accepted.sequence,
    )
    assert(hasPaused, `${inputId} ran without its environment, and its queue had not paused`)
  }

  /** A run is lost only with its keeper, or with a host that crashed before the keeper had its input. */
  checkLosses() {
    for (const { id, input } of this.world.model.losses.splice(0)) {
      const keepers = this.#keepersOf(input.session)
      const holder = keepers.findLast(
        (keeper) =>
          keeper.told.inputs.has(input.id) &&
          (keeper.told.runs.has(id) || (keeper === keepers.at(-1) && !keeper.isGone)),
      )
      if (holder !== undefined) {
        assert(holder.hasDied, `${id} was lost, and its keeper had not died`)
        continue
      }
      const hasDeadKeeper = keepers.some(
        ({ hasDied, missedAt = Number.POSITIVE_INFINITY }) => hasDied && missedAt >= input.startedAt,
      )
      const hasCrashed = this.#crashes.some((length) => length >= input.startedAt)
      assert(hasDeadKeeper || hasCrashed, `${id} was lost, and neither its keeper nor a host had died`)
    }
  }

  /** A queue whose inputs were all held goes on after a crash. */
  checkPauses() {
    for (const queue of this.world.model.precautions.splice(0)) {
      const hasCause = queue.some((inputId) => this.#forgotten.has(inputId))
      assert(hasCause, `the queue of ${queue[0]} paused, and no environment was lost`)
    }
  }

  /** An agent's calls to the host go on with the credential that it was started with. */
  checkCredentials() {
    const { host, agents } = this.world
    for (const { keeper } of agents.working.filter(({ keeper }) => keeper.greetedHost === host)) {
      const identified = Effect.flatMap(Authorities, ({ identify }) => identify(keeper.told.credential))
      host.run(identified, ({ value }) =>
        assert(value !== undefined, `the agent of ${keeper.id} has lost its credential`),
      )
    }
  }

  /** Without a host, nothing but a keeper's need brings the next one. */
  checkHostIsWanted() {
    for (const session of this.world.model.sessions.values()) {
      const holder = this.#keepersOf(session).find(
        ({ isGone, told }) => !isGone && told.runs.has(session.run?.id ?? null),
      )
      assert(holder?.real.needsHost() ?? true, `${session.run?.id} is active, and its keeper would start no host`)
    }
  }

  #owedTo({ run, steers }, turn) {
    const { model, clock } = this.world
    if (run === undefined) return turn && "an agent works with no run"
    if (turn?.inputId !== run.input.id) return `no agent works on ${run.id}`
    if (run.stopping !== undefined) return turn.isCancelled ? undefined : `the stop of ${run.id} has not arrived`
    if (clock.nowMs >= run.dueMs) return `${run.id} has outlived its time limit`
    const steer = steers.find((inputId) => !turn.handed.has(inputId))
    if (steer !== undefined) return `the steer ${steer} has not arrived`
    for (const title of turn.asking) {
      if (!model.requests.has(title)) return `${title} is not in the log`
      if (model.requests.get(title).resolution !== undefined) return `the answer to ${title} has not arrived`
    }
  }

  /** What has yet to pass between the log and the agents. With no faults, it must soon be nothing. */
  get owed() {
    const { model, agents } = this.world
    const orphans = [...agents.alive].filter(({ keeper }) => keeper.isGone)
    return [
      ...orphans.map(({ keeper }) => `the agent of ${keeper.id} has not been reaped`),
      ...[...model.sessions.values()].flatMap(
        (session) =>
          this.#owedTo(session, agents.working.find(({ sessionId }) => sessionId === session.id)?.turn) ?? [],
      ),
    ]
  }
}
