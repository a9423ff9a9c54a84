import assert from "node:assert/strict"

/** What hosts and keepers owe to a run between them. It is judged by the log, the wires and the agents, never by their own state. */
export class Duties {
  /** How long the log was at each crash of a host. */
  #crashes = []
  /** For each input whose environment no process has any more, how long the log was by then. */
  #environmentsLostAt = new Map()
  /** The inputs whose environments a keeper has given back, each with the host that got it. */
  #recalled = new Map()

  constructor(world) {
    this.world = world
  }

  #keepersOf(session) {
    return this.world.keepers.all.filter(({ sessionId }) => sessionId === session.id)
  }

  noteCrash() {
    this.#crashes.push(this.world.model.events.length)
  }

  noteGreeting(host, keeper) {
    for (const inputId of keeper.told.environments) this.#recalled.set(inputId, host)
  }

  /** Call it when a host or a keeper has gone. */
  noteLostEnvironments() {
    const { model, host } = this.world
    model.catchUp()
    for (const { id, end, accepted, session } of model.inputs.values()) {
      if (end !== undefined || this.#environmentsLostAt.has(id)) continue
      const isInHost = !host.isDead && (accepted.sequence > host.foundEvents || this.#recalled.get(id) === host)
      const isInKeeper = this.#keepersOf(session).some(({ isGone, told }) => !isGone && told.environments.has(id))
      if (!isInHost && !isInKeeper) this.#environmentsLostAt.set(id, model.events.length)
    }
  }

  /** An input runs with its sender's environment. If that is gone, it runs only after its queue has stood paused. */
  checkEnvironment(inputId, sender) {
    const { model, clients } = this.world
    const { accepted, session, startedAt } = model.inputs.get(inputId)
    const sent = clients.senders.get(accepted.data.text)
    if (sent === undefined || sent === sender) return
    const lostAt = this.#environmentsLostAt.get(inputId)
    assert(lostAt !== undefined, `${inputId} ran without its environment, which was not lost`)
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
