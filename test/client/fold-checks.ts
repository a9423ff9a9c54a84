import assert from "node:assert/strict"
import {
  addEarlierItems,
  addPage,
  boardOf,
  foldBoard,
  foldSession,
  itemsOf,
  liveSessionOf,
  sessionsOf,
} from "../../src/domain/view/index.ts"

const CUTS = 6

const asJson = (value) => JSON.parse(JSON.stringify(value ?? null))

const same = (actual, expected) => assert.deepEqual(asJson(actual), asJson(expected))

/** Anything that a fold changed in place would throw. */
const frozen = (value) => {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(frozen)
  return value
}

const sequenceOf = ({ cursor }) => cursor.sequence
const inOrder = (answers) => answers.toSorted((a, b) => sequenceOf(a) - sequenceOf(b))

/** What the queries said at many moments of a home's life. `ask` gives an outcome, or nothing if there was none. */
export class Answers {
  boards = []
  ofSession = new Map()
  compared = 0

  constructor(ask, chance) {
    Object.assign(this, { ask, chance })
  }

  async #askSession(sessionId) {
    if (!this.ofSession.has(sessionId)) this.ofSession.set(sessionId, { read: [], requests: [], queue: [], usage: [] })
    const questions = {
      read: ["read", { sessionId, limit: this.chance.pick([1, 3, 500]) }],
      requests: ["requests-list", { sessionId }],
      queue: ["queue-list", { sessionId, includeBodies: true }],
      usage: ["usage", { sessionId }],
    }
    for (const [part, question] of Object.entries(questions)) {
      const outcome = await this.ask(...question)
      if (outcome) this.ofSession.get(sessionId)[part].push(frozen(outcome))
    }
  }

  async look({ everywhere = false } = {}) {
    const board = await this.ask("ps", { all: true, limit: 500 })
    if (board === undefined) return
    this.boards.push(frozen(board))
    const rows = everywhere ? board.sessions : this.chance.shuffled(board.sessions).slice(0, 2)
    await Promise.all(rows.map(({ session_id }) => this.#askSession(session_id)))
  }

  /** Folds from a cut, and compares with each later answer at that answer's own cursor. */
  #replay(events, start, fold, answers, compare) {
    let view = start
    let next = events.findIndex((event) => sequenceOf(event) > sequenceOf(start))
    for (const answer of answers) {
      for (; next >= 0 && next < events.length && sequenceOf(events[next]) <= sequenceOf(answer); next += 1)
        view = frozen(fold(view, events[next]))
      compare(view, answer)
      this.compared += 1
    }
  }

  #checkBoards(events, isErased) {
    // An erased session's texts are no longer in the replay.
    const comparable = (rows) => rows.map((row) => (isErased(row.session_id) ? row.session_id : row))
    const boards = inOrder(this.boards).filter(({ sessions }) => sessions.length > 0)
    for (let cut = 0; cut < CUTS && boards.length > 0; cut += 1) {
      // The newest rows are one page, and the older ones a second, which is read later.
      const [early, late] = inOrder([this.chance.pick(boards), this.chance.pick(boards)])
      const newest = early.sessions.slice(0, 1 + this.chance.below(early.sessions.length))
      const older = new Set(early.sessions.slice(newest.length).map(({ session_id }) => session_id))
      const second = { ...late, sessions: late.sessions.filter(({ session_id }) => older.has(session_id)) }
      const later = boards.filter((board) => sequenceOf(board) >= sequenceOf(late))
      this.#replay(
        events,
        addPage(boardOf({ ...early, sessions: newest }), second),
        foldBoard,
        later,
        (board, { sessions }) => same(comparable(sessionsOf(board)), comparable(sessions)),
      )
    }
  }

  #checkSession(events, answers) {
    const comparisons = {
      requests: (view, { requests }) => same(view.requests, requests),
      queue: (view, { items }) => same(view.queue, items),
      usage: (view, { total }) => same(view.usage, total),
      read: (view, { session, workspace, status, undelivered, error, items, highWaterMark }) => {
        same([view.session, view.workspace, view.undelivered, view.error], [session, workspace, undelivered, error])
        same({ ...view.status, authorization: view.authorization ?? status.authorization }, status)
        const from = items[0]?.createdOrder
        const folded = items.filter(({ createdOrder }) => createdOrder >= view.transcript.firstOrder)
        same(itemsOf(view.transcript, from), folded)
        const filled = addEarlierItems(view, { items }).transcript
        same([itemsOf(filled, from), filled.storedCount], [items, highWaterMark])
      },
    }
    const parts = Object.keys(comparisons)
    for (let cut = 0; cut < CUTS; cut += 1) {
      const snapshot = Object.fromEntries(
        parts.map((part) => [part, answers[part][cut && this.chance.below(answers[part].length)]]),
      )
      if (Object.values(snapshot).includes(undefined)) return
      for (const part of parts) {
        const later = inOrder(answers[part]).filter((answer) => sequenceOf(answer) >= sequenceOf(snapshot[part]))
        this.#replay(events, liveSessionOf(snapshot), foldSession, later, comparisons[part])
      }
    }
  }

  check(events) {
    const erased = new Set(events.filter(({ type }) => type === "session.erased").map(({ sessionId }) => sessionId))
    this.#checkBoards(frozen(events), (sessionId) => erased.has(sessionId))
    for (const [sessionId, answers] of this.ofSession) if (!erased.has(sessionId)) this.#checkSession(events, answers)
  }
}
