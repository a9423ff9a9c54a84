import assert from "node:assert/strict"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { owner } from "../../src/domain/authority.ts"
import { credentialFor } from "../../src/domain/protocol.ts"
import { capabilities } from "../../src/domain/vocabulary.ts"
import { perform } from "../../src/host/api/perform.ts"
import { Authorities } from "../../src/host/core/authorities.ts"
import { sha256 } from "../../src/host/os/digest.ts"

const takeEnvironments = ["launch", "start", "message", "follow-up", "steer", "replace"]

const refusalOf = (exit) => {
  const error = Cause.squash(exit.cause)
  assert(error._tag === "Refusal" && error.code !== "internal_error", `The host failed: ${Cause.pretty(exit.cause)}`)
  return error
}

/** Clients that race each other, lose replies, and repeat their keys. */
export class SimulatedClients {
  /** Commands whose outcome is not known yet. */
  unsettled = new Set()
  answered = []
  credentials = []
  /** The value of `SENDER` in the environment that a text was sent with. */
  senders = new Map()
  #count = 0

  constructor(world) {
    this.world = world
  }

  #asProfile(credential, serve) {
    return credential === undefined
      ? serve(owner)
      : Effect.flatMap(Authorities, ({ identify }) => Effect.flatMap(identify(credential), serve))
  }

  /** A command for one session, made from a view of it that may be stale by the time that it is decided. */
  #sessionCommand(session, message) {
    const { chance } = this.world
    const [expectedRunId, followUpId] = [session.run?.id ?? "dr_none", chance.pick(session.queue) ?? "in_none"]
    const queueRevision = session.knownRevision ?? 0
    const [isActive, isQueued] = [session.run ? 1 : 0.1, session.queue.length > 0 ? 1 : 0.1]
    const [name, input] = chance.weighted([
      [2, ["start", { message, authorization: chance.pick([undefined, "yolo"]), maxTimeMs: this.#timeLimit() }]],
      [2, ["message", { message }]],
      [5, ["follow-up", { message }]],
      [5 * isActive, ["steer", { message, expectedRunId }]],
      [3 * isActive * isQueued, ["promote", { followUpId, expectedRunId }]],
      [1 * isActive, ["replace", { message, expectedRunId }]],
      [1 * isActive, ["interrupt", { expectedRunId }]],
      [
        this.world.model.sessions.size < 6 ? 2 * isActive : 0,
        ["spawn", { message, expectedRunId, wake: chance.happens(0.8) }],
      ],
      [0.3, ["interrupt-descendants", {}]],
      [session.delegation ? 8 : 0, this.#delegationCommand(session.delegation, message)],
      [0.5, ["queue-pause", {}]],
      [session.isPaused ? 4 : 0.2, ["queue-resume", {}]],
      [2 * isQueued, ["queue-reorder", { followUpIds: chance.shuffled([...session.queue]), queueRevision }]],
      [1 * isQueued, ["queue-edit", { followUpId, message, queueRevision }]],
      [1 * isQueued, ["queue-withdraw", { followUpIds: [followUpId] }]],
      [0.5 * isQueued, ["queue-adopt", { followUpIds: [followUpId] }]],
      [0.3, ["authorization-set", { mode: chance.pick(["yolo", "ask-for-approval"]) }]],
      [
        3 * session.requests.size,
        [
          "requests-respond",
          {
            requestId: chance.pick([...session.requests.keys()]),
            response: { kind: "confirm", accepted: chance.happens(0.7) },
          },
        ],
      ],
    ])
    return {
      name,
      input: { sessionId: session.id, ...input },
      credential: chance.happens(0.25) ? chance.pick(this.credentials) : undefined,
    }
  }

  #timeLimit() {
    return this.world.chance.pick([undefined, undefined, undefined, 2000, 20_000])
  }

  #delegationCommand(delegation, message) {
    const { delegationId, revision } = delegation ?? {}
    const [verb, fields] = this.world.chance.weighted([
      [1, ["submit", { message }]],
      [4, ["accept", { revision }]],
      [3, ["request-revision", { revision, message }]],
      [delegation?.state === "accepted" ? 20 : 0.5, ["reopen", { message }]],
      [1.5, ["cancel", {}]],
    ])
    return [`delegations-${verb}`, { sessionId: undefined, delegationId, ...fields }]
  }

  #profileCommand() {
    const { chance, folder } = this.world
    const name = `p${chance.below(2)}`
    const credential = credentialFor(name, `secret${this.#count}`)
    const verifier = sha256(credential)
    const policy = {
      capabilities,
      scope: { kind: "projects", paths: [folder] },
      cap: "ask-for-approval",
      attachmentRoots: [],
      exportRoots: [],
    }
    const exists = this.credentials.some((known) => known.includes(name))
    if (exists && chance.happens(0.5)) {
      const cap = chance.pick(["deny-unapproved", "deny-unapproved", "ask-for-approval"])
      return { name: "profiles-update", input: { name, policy: { ...policy, cap } } }
    }
    if (!exists || chance.happens(0.3)) this.credentials.push(credential)
    if (!exists) return { name: "profiles-create", input: { name, policy, verifier, variables: {} } }
    return this.credentials.includes(credential)
      ? { name: "profiles-rotate", input: { name, verifier } }
      : { name: "profiles-revoke", input: { name } }
  }

  invent() {
    const { chance, model, folder } = this.world
    const message = { text: `text ${++this.#count}` }
    const sessions = [...model.sessions.values()]
    const command = chance.weighted([
      [
        sessions.length < 3 ? 3 : 0.1,
        () => ({ name: "launch", input: { directory: folder, agent: "shell", message, maxTimeMs: this.#timeLimit() } }),
      ],
      [1.2, () => this.#profileCommand()],
      [sessions.length && 12, () => this.#sessionCommand(chance.pick(sessions), message)],
    ])()
    if (takeEnvironments.includes(command.name) && command.credential === undefined && chance.happens(0.8)) {
      // A warm agent is kept for a sender that it has had.
      const sender = chance.pick(["usual", `sender of ${message.text}`])
      this.senders.set(message.text, sender)
      command.input.environment = { inherited: { SENDER: sender } }
    }
    this.send(command)
  }

  send(given) {
    const { host, model, chance } = this.world
    const command = Object.assign(given, { key: given.key ?? `key ${++this.#count}`, sentTo: host })
    const { name, input, key, credential } = command
    if (command.outcome === undefined) this.unsettled.add(command)
    let callerId
    const serving = this.#asProfile(credential, (caller) => {
      callerId = caller.id
      return perform(name, input, caller, key)
    })
    host.run(serving, (exit) => {
      command.sentTo = undefined
      if (exit._tag === "Failure") {
        const { code, kind } = refusalOf(exit)
        assert(
          command.outcome === undefined || code === "storage_full" || kind === "authentication",
          `a repeat of ${name} was refused: ${code}`,
        )
        if (code !== "storage_full") this.unsettled.delete(command)
        return
      }
      assert(model.hasReceipt(callerId, key), `${name} was answered before it was committed`)
      const { outcome, replayed } = exit.value
      const { credentialIsCurrent: _, ...stable } = JSON.parse(JSON.stringify(outcome))
      if (command.outcome !== undefined)
        assert.deepEqual([replayed, stable], [true, command.outcome], `a repeat of ${name} had another outcome`)
      else if (this.world.hasFaults && chance.happens(0.15)) return
      model.catchUp()
      if (outcome.inputId !== undefined)
        assert(model.inputs.has(outcome.inputId), `${name} was acknowledged and is not in the log`)
      if (outcome.queueRevision !== undefined)
        model.sessions.get(outcome.sessionId).knownRevision = outcome.queueRevision
      if (this.unsettled.delete(command)) this.answered.push(Object.assign(command, { outcome: stable }))
    })
  }

  /** The commands whose reply was lost, or whose host died. */
  get abandoned() {
    return [...this.unsettled].filter(({ sentTo }) => sentTo !== this.world.host)
  }

  /** Asks a query, and checks its answer against the model as of the answer's own cursor. */
  look() {
    const { host, model, chance } = this.world
    const sessionId = chance.pick([...model.sessions.keys()])
    if (sessionId === undefined) return
    const check = (name, input, compare) =>
      host.run(perform(name, input, owner, ""), (exit) => {
        if (exit._tag === "Failure") return assert.equal(refusalOf(exit).code, "storage_full")
        model.catchUp()
        compare(exit.value, (id) => model.sessionAt(id, exit.value.cursor.sequence))
      })
    check("queue-list", { sessionId }, ({ items, queueState }, at) =>
      assert.deepEqual(
        [items.map(({ followUpId }) => followUpId), queueState === "paused"],
        [at(sessionId).queue, at(sessionId).isPaused],
      ),
    )
    check("ps", { all: true }, ({ sessions }, at) =>
      assert.deepEqual(
        sessions.map((row) => [row.session_id, /^(starting|running|needs_input)$/.test(row.state), row.queue.pending]),
        [...model.sessions.keys()]
          .filter(at)
          .reverse()
          .map((id) => [id, at(id).activeRunId !== null, at(id).queue.length]),
      ),
    )
  }

  /** Rebuilds or verifies the projections while everything else goes on. */
  maintain(name, done = () => {}) {
    const written = []
    const running = Effect.flatMap(perform(name, {}, owner, ""), (lines) =>
      lines((line) => Effect.sync(() => written.push(line))),
    )
    this.world.host.run(running, (exit) => {
      if (exit._tag === "Failure") return assert.equal(refusalOf(exit).code, "storage_full")
      assert.deepEqual(JSON.parse(written.at(-1)).differences ?? [], [])
      done()
    })
  }
}

/** A watcher that reads only when it is let, and resumes from its last cursor whenever it is cut. */
export class SimulatedWatcher {
  seen = []
  isStalled = false

  constructor(world, sessionId) {
    Object.assign(this, { world, sessionId })
  }

  get expected() {
    return this.world.model.events.filter((event) => this.sessionId === undefined || event.sessionId === this.sessionId)
  }

  connect() {
    const { host, model } = this.world
    const connection = { host }
    this.connection = connection
    const input = {
      sessionIds: this.sessionId && [this.sessionId],
      ...(this.cursor ? { after: this.cursor } : { afterSequence: 0 }),
    }
    let partial = ""
    const receive = (part) => {
      const lines = (partial + Buffer.from(part)).split("\n")
      partial = lines.pop()
      model.catchUp()
      for (const record of lines.map((line) => JSON.parse(line))) {
        assert.notEqual(record.kind, "resync-required", "a good cursor was refused")
        this.cursor = record.cursor
        if (record.kind !== "event") continue
        const { sequence, type } = this.expected[this.seen.length] ?? {}
        assert.deepEqual(
          [record.cursor.sequence, record.type],
          [sequence, type],
          "a watcher saw something other than the replay",
        )
        this.seen.push(sequence)
      }
    }
    const take = (part) =>
      Effect.async((resume) => {
        // A connection that was replaced must not take the place of the one that waits.
        if (this.connection !== connection) return resume(Effect.interrupt)
        this.wake = () => {
          if (this.isStalled) return
          this.wake = undefined
          if (this.connection !== connection || host.isDead) return resume(Effect.interrupt)
          this.world.guard(() => receive(part))
          resume(Effect.void)
        }
        this.wake()
      })
    host.run(
      Effect.flatMap(perform("watch", input, owner, ""), (lines) => lines(take)),
      (exit) => {
        if (!Cause.isInterruptedOnly(exit.cause)) assert.fail(`A watch ended: ${Cause.pretty(exit.cause)}`)
      },
    )
  }

  stall(isStalled) {
    this.isStalled = isStalled
    this.wake?.()
  }
}
