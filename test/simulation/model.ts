import assert from "node:assert/strict"
import { join } from "node:path"
import Sqlite from "better-sqlite3"

const ends = ["input.delivered", "input.withdrawn", "input.rejected", "input.unconfirmed"]

const open = ["working", "revision_requested", "needs_attention"]

/** For each event of a delegation, the states that it may leave and the one that it leads to. */
const transitions = {
  created: [[undefined], "working"],
  submitted: [open, "ready_for_review"],
  stalled: [["working", "revision_requested"], "needs_attention"],
  revision_requested: [["ready_for_review"], "revision_requested"],
  accepted: [["ready_for_review"], "accepted"],
  reopened: [["accepted"], "revision_requested"],
  cancelled: [[...open, "ready_for_review"], "cancelled"],
}

/**
 * What the log must look like, written apart from the code that it checks.
 * It reads through a connection of its own, so it sees only what has been committed.
 */
export class Model {
  events = []
  sessions = new Map()
  inputs = new Map()
  revoked = new Set()
  /** By their titles, of which the agents give each request its own. */
  requests = new Map()
  /** The runs that have failed with `host_lost`, until someone takes them to look for the cause. */
  losses = []
  /** Likewise, the queues that have paused for a lost host while their runs went on. */
  precautions = []
  #tokens = new Set()
  #owedWakes = []
  /** The runs that must end in the commit that is being read. */
  #ending = new Set()

  constructor(folder) {
    this.db = new Sqlite(join(folder, "log.db"), { readonly: true })
    this.select = this.db.prepare(
      "SELECT events.*, body FROM events LEFT JOIN texts ON texts.sequence = textAt WHERE events.sequence > ? ORDER BY 1",
    )
  }

  catchUp() {
    for (const row of this.select.all(this.events.length)) {
      const event = { ...row, data: { ...JSON.parse(row.data), ...JSON.parse(row.body ?? "{}") } }
      assert.equal(event.sequence, this.events.length + 1, "the log has a gap")
      assert(!this.revoked.has(event.caller), `${event.caller} acted after its revocation`)
      this.events.push(event)
      if (event.type === "profile.revoked") this.revoked.add(`profile:${event.data.name}`)
      if (event.type === "host.started") this.hostStartedAt = event.sequence
      if (event.type === "session.created") {
        this.sessions.set(event.sessionId, {
          id: event.sessionId,
          created: event,
          queue: [],
          requests: new Map(),
          steers: [],
          history: [],
        })
      }
      const session = this.sessions.get(event.sessionId)
      if (session === undefined) continue
      this.#apply(session, event)
      this.#applyOutput(session, event)
      this.#applyRequest(session, event)
      this.#applyDelegation(session, event)
      session.history.push({
        sequence: event.sequence,
        activeRunId: session.run?.id ?? null,
        queue: [...session.queue],
        isPaused: !!session.isPaused,
      })
    }
    assert.equal(this.#ending.size, 0, "a request was cancelled, and its run went on")
    assert.deepEqual(this.#owedWakes, [], "a delegation needed its parent, and the same commit did not wake it")
  }

  #apply(session, event) {
    const { type, data, runId, caller } = event
    const input = this.inputs.get(data.inputId)
    const { run } = session
    const leaveQueue = () =>
      assert.equal(
        session.queue.splice(session.queue.indexOf(input.id) >>> 0, 1).length,
        1,
        `${type} of an input that is not queued`,
      )
    assert(input?.end === undefined, `${type} of an input that had ended as ${input?.end}`)
    if (ends.includes(type)) input.end = type

    if (type === "input.accepted" || type === "input.edited") {
      const wake = /^# Delegation (\S+)/.exec(data.text)
      if (wake) assert.equal(this.#owedWakes.shift(), wake[1], "a parent was woken without a cause")
      else assert(!this.#tokens.has(data.text), `the command with the text ${data.text} acted twice`)
      this.#tokens.add(data.text)
      const authors = wake ? [] : [...(input?.authors ?? []), caller]
      this.inputs.set(
        data.inputId,
        Object.assign(input ?? { id: data.inputId, session, accepted: event }, {
          text: data.text,
          authors,
          isWake: wake !== null && input === undefined,
        }),
      )
    } else if (type === "input.queued") session.queue.push(input.id)
    else if (type === "input.withdrawn") leaveQueue()
    else if (type === "input.held") input.isHeld = true
    else if (type === "input.released")
      Object.assign(input, { isHeld: false, authors: data.adopted ? [] : input.authors })
    else if (type === "input.steered" || type === "input.promoted") {
      assert.equal(runId, run?.id, "a steer went to a run that is not active")
      if (type === "input.promoted") leaveQueue()
      input.isHandedOver = true
      session.steers.push(input.id)
    } else if (type === "input.returned") {
      assert([undefined, input.id].includes(session.steers.pop()), "steers came back out of order")
      input.isHandedOver = false
      session.queue.unshift(input.id)
    } else if ((type === "input.delivered" || type === "input.unconfirmed") && input.id !== run.input.id) {
      assert.equal(session.steers.shift(), input.id, "steers were delivered out of order")
    } else if (type === "queue.reordered") {
      assert.deepEqual(data.followUpIds.toSorted(), session.queue.toSorted())
      session.queue = [...data.followUpIds]
    } else if (type === "queue.paused" || type === "queue.resumed")
      Object.assign(session, { isPaused: type === "queue.paused", pausedBy: event, wasCancelled: false })
    else if (type === "run.started") {
      assert.equal(run, undefined, "a session has two runs")
      assert(!input.authors.some((author) => this.revoked.has(author)), "a revoked profile's input was started")
      if (session.queue.includes(input.id)) {
        assert(!(input.isWake && session.wasCancelled), "a wake restarted a cancelled parent")
        assert(!session.isPaused, "a paused queue started a run")
        assert.equal(
          input.id,
          session.queue.find((id) => !this.inputs.get(id).isHeld),
          "the queue ran out of order",
        )
        leaveQueue()
      }
      Object.assign(input, { isHandedOver: true, startedAt: event.sequence, output: "", usageCount: 0 })
      session.run = { id: runId, input, dueMs: event.timestamp + (data.maxTimeMs ?? Number.POSITIVE_INFINITY) }
    } else if (type === "run.stopping") {
      assert(data.reason !== "time_limit" || event.timestamp >= run.dueMs, "a run was stopped before its time limit")
      run.stopping = data.reason
    } else if (type === "run.capped") run.cap = data.cap
    else if (/^run\.(completed|failed|cancelled)$/.test(type)) {
      assert.equal(runId, run?.id, "a run ended that was not active")
      assert.deepEqual([session.requests.size, session.steers], [0, []], "a request or a steer outlived its run")
      assert(run.input.end !== undefined, "a run ended without a word on its input")
      assert(
        type !== "run.completed" || run.stopping === undefined,
        "a run completed after its cancel was acknowledged",
      )
      const isReplaced = run.stopping === "replaced" && type === "run.cancelled"
      assert(
        type === "run.completed" || isReplaced || session.isPaused || session.queue.length === 0,
        "the queue was not paused",
      )
      assert.notEqual(data.code, "internal_error", data.message)
      run.input.wasCut = data.code === "host_lost"
      run.input.outcome = type
      run.input.wasStopped = run.stopping !== undefined
      this.#ending.delete(run)
      const isPausedByIt =
        session.pausedBy?.sequence === event.sequence - 1 && session.pausedBy.data.reason === "host_lost"
      if (run.input.wasCut) this.losses.push(run)
      else if (isPausedByIt) this.precautions.push([...session.queue])
      Object.assign(session, { run: undefined, wasCancelled: type === "run.cancelled" && !session.isPaused })
    }
  }

  /** On a full disk a stop may overtake its run's output, which then names no run. So what an agent says names its input. */
  #applyOutput(session, { type, data, runId }) {
    if (type !== "output.text" && type !== "usage.updated") return
    const inputId =
      type === "usage.updated" ? this.events[data.input_tokens - 1].data.inputId : /^in_\w+/.exec(data.text)?.[0]
    const input = this.inputs.get(inputId) ?? session.speaker
    assert(runId === null ? input.wasStopped : input === session.run.input, "output was given to the wrong run")
    if (type === "usage.updated") input.usageCount += 1
    else {
      input.output += data.text
      session.speaker = input
    }
  }

  #applyRequest({ run, requests }, { type, data }) {
    if (type === "request.closed") {
      assert(requests.has(data.requestId), "a request was closed twice")
      requests.get(data.requestId).resolution = data.resolution
      requests.delete(data.requestId)
      if (data.resolution === "cancelled" && run.stopping === undefined) this.#ending.add(run)
    }
    if (type !== "request.opened" && type !== "request.decided") return
    assert(!this.requests.has(data.details.title), "a request was raised twice")
    const request = { resolution: data.resolution }
    this.requests.set(data.details.title, request)
    if (type === "request.opened") {
      assert(data.kind !== "permission" || run.cap !== "deny-unapproved", "a lowered cap did not reach its run")
      requests.set(data.requestId, request)
    } else if (data.resolution === "allowed") {
      assert(
        !run.input.authors.some((author) => author.startsWith("profile:")),
        "a profile's run was allowed more than its cap",
      )
    }
  }

  #applyDelegation(session, { type, data }) {
    const [verb, { delegation }] = [type.split("delegation.")[1], session]
    if (verb === undefined) return
    const [from, state] = transitions[verb]
    assert(from.includes(delegation?.state), `a delegation that was ${delegation?.state} was ${verb}`)
    if (verb === "submitted") assert.equal(data.revision, delegation.revision + 1)
    session.delegation = { revision: 0, ...delegation, ...data, state }
    const needsParent = verb === "submitted" || (verb === "stalled" && data.reason !== "ancestor_interrupted")
    if (needsParent && delegation.wake) this.#owedWakes.push(data.delegationId)
  }

  /** An effect may only follow its commit. */
  checkHandover(inputId, text) {
    this.catchUp()
    const input = this.inputs.get(inputId)
    assert(input?.isHandedOver, `${inputId} reached an agent before that was committed`)
    assert.equal(text, input.text)
  }

  checkAnswer(title, resolution) {
    this.catchUp()
    assert.equal(resolution, this.requests.get(title)?.resolution, "an agent got an answer that was not committed")
  }

  hasReceipt(caller, key) {
    return (
      this.db.prepare("SELECT 1 FROM receipts WHERE caller = ? AND key = ? AND NOT pending").get(caller, key) !==
      undefined
    )
  }

  sessionAt(sessionId, sequence) {
    return this.sessions.get(sessionId).history.findLast((state) => state.sequence <= sequence)
  }

  /** Once all is quiet: every input has ended in one visible way, and that way is true. */
  checkEnds({ read, turns }) {
    for (const { id, end, output, usageCount, outcome, wasCut, wasStopped } of this.inputs.values()) {
      assert(end !== undefined, `${id} never ended`)
      if (end !== "input.unconfirmed")
        assert.equal(read.has(id), end === "input.delivered", `${id} ended as ${end}, which is not true`)
      if (output === undefined) continue
      const turn = turns.get(id) ?? { said: "", usageCount: 0 }
      const mayLackItsEnd = wasCut || (wasStopped && turn.keeper?.hasDied)
      const kept = mayLackItsEnd ? turn.said.slice(0, output.length) : turn.said
      assert(output === kept, `the output of ${id} is not what its agent said`)
      assert(
        mayLackItsEnd ? usageCount <= turn.usageCount : usageCount === turn.usageCount,
        `the usage of ${id} is not what its agent used`,
      )
      if (turns.has(id) && !wasCut && !wasStopped && !turn.isCancelled)
        assert.equal(outcome, turn.outcome, `the run of ${id} did not end as its agent's turn did`)
    }
  }
}
