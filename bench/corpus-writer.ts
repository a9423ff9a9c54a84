import { randomUUID } from "node:crypto"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { host, owner } from "../src/domain/authority.ts"
import { type Bulletin, decideBulletin } from "../src/domain/decisions/bulletins.ts"
import { decide } from "../src/domain/decisions/decide.ts"
import { type Blueprint, type Decision, Verdict } from "../src/domain/decisions/decision.ts"
import type { SessionId } from "../src/domain/ids.ts"
import { ID_BODY_CHARACTERS, idsFrom } from "../src/domain/ids.ts"
import { LogDatabase } from "../src/eventlog/database.ts"
import { EventLog } from "../src/eventlog/event-log.ts"
import { Receipts } from "../src/eventlog/receipts.ts"
import { Writer } from "../src/eventlog/writer.ts"
import { type Cause, Pipeline } from "../src/host/core/pipeline.ts"
import { prepareSession } from "../src/host/features/sessions/setup.ts"
import { runnerCatalog } from "../src/host/keeper/runners/catalog.ts"
import { Runners } from "../src/host/keeper/runners/runner.ts"
import { core } from "../src/host/layers.ts"
import { fingerprint, sha256 } from "../src/host/os/digest.ts"
import { Home, type HomeService, homeAt } from "../src/host/os/home.ts"
import { allProjections } from "../src/projections/catalog.ts"
import { SessionStates } from "../src/projections/session-states.ts"
import { Prose, plantedWord } from "./prose.ts"

const AGENTS = ["echo", "builder", "reviewer"]
const HISTORY_MS = 365 * 24 * 3600 * 1000
const LONGEST_SESSION_MESSAGES = 100_000
const SESSIONS_AT_ONCE = 8
const MOST_REPLIES_PER_TURN = 3
const TURNS_PER_TRANSACTION = 5000
const NEEDLES = 50
const PHRASE_WORDS = 4
const WRITER_CACHE_KIB = 512 * 1024

export interface Plan {
  readonly sessions: number
  readonly messages: number
  readonly seed: number
  /** Folders that exist, from the one with the most sessions to the one with the fewest. */
  readonly projects: ReadonlyArray<string>
}

/** One user message, with a word that no other message has and a phrase of ordinary words. */
interface Needle {
  readonly word: string
  readonly phrase: string
  readonly sessionId: string
}

export interface Contents {
  readonly events: number
  readonly textBytes: number
  readonly inputTokens: number
  /** In order of creation. The first is the long session, whose turns are spread over the whole log. */
  readonly written: ReadonlyArray<{ readonly id: string; readonly messages: number; readonly project: string }>
  readonly needles: ReadonlyArray<Needle>
}

/** The first has a hundredth of all messages, and the others share the rest log-normally, with one turn at least. */
const sessionSizes = ({ sessions, messages }: Plan, prose: Prose): ReadonlyArray<number> => {
  const longest = Math.min(
    LONGEST_SESSION_MESSAGES,
    Math.ceil(messages / Math.min(100, sessions)),
    messages - 2 * (sessions - 1),
  )
  const weights = Array.from({ length: sessions - 1 }, () => prose.logNormal())
  let weightLeft = weights.reduce((sum, weight) => sum + weight, 0)
  let messagesLeft = messages - longest - 2 * weights.length
  const sizes = weights.map((weight) => {
    const share = Math.round((messagesLeft * weight) / weightLeft)
    weightLeft -= weight
    messagesLeft -= share
    return 2 + share
  })
  return [longest, ...sizes]
}

interface Draft {
  id?: SessionId
  left: number
  readonly messages: number
  readonly project: string
  readonly blueprint: Blueprint
}

/** Yields the session that takes the next turn: a few run side by side, and the long one keeps pace with them all. */
function* interleave([long, ...others]: ReadonlyArray<Draft>, progress: () => number): Generator<Draft> {
  const waiting = others.reverse()
  for (let open: Array<Draft> = []; long !== undefined; open = open.filter(({ left }) => left > 0)) {
    if (open.length < SESSIONS_AT_ONCE) open.push(...waiting.splice(open.length - SESSIONS_AT_ONCE).reverse())
    while (long.left > 0 && (open.length === 0 || 1 - long.left / long.messages <= progress())) yield long
    if (open.length === 0) return
    yield* open
  }
}

const fill = (plan: Plan) =>
  Effect.gen(function* () {
    const db = yield* LogDatabase
    const writer = yield* Writer
    const log = yield* EventLog
    const pipeline = yield* Pipeline
    const states = yield* SessionStates
    const receipts = yield* Receipts
    // A corpus that is cut short is thrown away, so it needs no sync.
    db.exec(`PRAGMA synchronous = OFF; PRAGMA cache_size = -${WRITER_CACHE_KIB}`)
    const prose = new Prose(plan.seed)
    const newId = idsFrom(() =>
      Array.from({ length: ID_BODY_CHARACTERS }, () => "0123456789abcdefghjkmnpqrstvwxyz"[prose.integer(32)]).join(""),
    )
    const drafts = yield* Effect.forEach(sessionSizes(plan, prose), (messages) => {
      const project = plan.projects[prose.skewed(plan.projects.length)] ?? ""
      const input = { directory: project, agent: AGENTS[prose.skewed(AGENTS.length)] }
      return Effect.map(
        prepareSession({ ...input, caller: owner, variables: undefined, message: undefined }),
        (blueprint): Draft => ({ left: messages, messages, project, blueprint }),
      )
    })

    const startMs = Date.now() - HISTORY_MS
    const needles: Array<Needle> = []
    const totals = { messages: 0, textBytes: 0, inputTokens: 0 }
    const progress = (): number => totals.messages / plan.messages
    const begin = (cause: Cause): Verdict =>
      new Verdict({ ...pipeline.begin(cause).facts, newId, nowMs: Math.floor(startMs + progress() * HISTORY_MS) })

    const prompt = (draft: Draft, text: string): Decision => {
      const key = randomUUID()
      const before = draft.id === undefined ? undefined : states.get(draft.id)
      const verdict = begin({ caller: owner, key })
      const decision = before ? verdict.on(before) : verdict.create(draft.blueprint)
      const message = { content: { text }, bytes: text.length, sha256: sha256(text) }
      const outcome = decide(decision, "start", { sessionId: decision.session.id, message })
      pipeline.commit(decision.verdict)
      receipts.store({ caller: owner.id, key }, fingerprint(message.sha256), { outcome, pending: false })
      return decision
    }

    const takeTurn = (draft: Draft): void => {
      const wanted = 2 + prose.integer(MOST_REPLIES_PER_TURN)
      const texts = Array.from({ length: draft.left < wanted + 2 ? draft.left : wanted }, () => prose.message())
      const [ordinary = "", ...replies] = texts
      const word = progress() * NEEDLES >= needles.length ? plantedWord(needles.length) : undefined
      const { session } = prompt(draft, word ? `${ordinary} ${word}` : ordinary)
      if (word)
        needles.push({ word, phrase: ordinary.split(" ").slice(-PHRASE_WORDS).join(" "), sessionId: session.id })

      const runId = session.run?.runId
      const usage = { input_tokens: 1000 + prose.integer(9000), output_tokens: prose.integer(1000), cost_usd: 0.01 }
      const bulletins: ReadonlyArray<Bulletin> = [
        { type: "context.save", runId, contextId: session.id, resumable: true },
        { type: "input.deliver", runId },
        ...replies.map((text): Bulletin => {
          const data = { nodeId: newId("item"), kind: "assistant_message", offset: 0 } as const
          return { type: "output.text", runId, data, text: { text } }
        }),
        { type: "usage.add", runId, usage, cumulative: false },
        { type: "run.end", runId, ending: { outcome: "completed" } },
      ]
      const decision = begin({ caller: host, key: "" }).on(session)
      for (const bulletin of bulletins) decideBulletin(decision, bulletin)
      pipeline.commit(decision.verdict)

      draft.id = session.id
      draft.left -= texts.length
      totals.messages += texts.length
      totals.textBytes += texts.join("").length
      totals.inputTokens += usage.input_tokens
    }

    const turns = interleave(drafts, progress)
    const takeTurns = (): boolean => {
      for (let taken = 0; taken < TURNS_PER_TRANSACTION; taken++) {
        const next = turns.next()
        if (next.done) return true
        takeTurn(next.value)
      }
      return false
    }
    yield* Effect.repeat(writer.transact(takeTurns), { until: (isDone) => isDone })
    const written = drafts.map(({ id = "", messages, project }) => ({ id, messages, project }))
    return { events: log.head(), textBytes: totals.textBytes, inputTokens: totals.inputTokens, written, needles }
  })

export const defineAgents = (home: HomeService): void => {
  mkdirSync(home.file("agents"), { recursive: true, mode: 0o700 })
  for (const name of AGENTS)
    writeFileSync(join(home.file("agents"), `${name}.md`), "---\nrunner: acp\ncommand: [echo-agent]\n---\n")
}

/** Writes a home through the host's own deciders, pipeline, log and projections. No reactor runs, so no agent starts. */
export const writeCorpus = (path: string, plan: Plan): Promise<Contents> => {
  const home = homeAt(path)
  defineAgents(home)
  const foundations = Layer.mergeAll(
    Layer.succeed(Home, home),
    LogDatabase.layer(home.file("log")),
    Layer.succeed(Runners, runnerCatalog),
  )
  const services = core(allProjections, `host_corpus${String(plan.seed).padStart(8, "0")}`)
  return Effect.runPromise(Effect.provide(fill(plan), Layer.provideMerge(services, foundations)))
}
