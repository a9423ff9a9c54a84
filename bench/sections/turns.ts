import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { agentAlone } from "../agent-alone.ts"
import { Drover } from "../drover.ts"
import { embedAcpx } from "../peers/acpx.ts"
import { OpenCode } from "../peers/opencode.ts"
import { againstOpenCode } from "../peers/rows.ts"
import { echoOf, newInput, streamPrompt, wholeReplyTo } from "../script.ts"
import type { Row, Section } from "../section.ts"
import { atLeast, ms, perSecond, times } from "../table.ts"
import { atOnce, interleave, median, spread, type Trial, timed } from "../timing.ts"

const CLIENTS = 16
const TURNS_ROUND_MS = 1500
const STREAM_ROUNDS = 10

type Turn = (text: string) => Promise<string>

/** Gives a session whose agent is running. */
const warm = async (turn: Turn): Promise<Turn> => {
  assert.equal(await turn("hello"), echoOf("hello"))
  return turn
}

const turnRate = async (open: () => Promise<Turn>): Promise<Trial> => {
  const clients = await atOnce(CLIENTS, async () => warm(await open()))
  return async () => {
    const deadline = performance.now() + TURNS_ROUND_MS
    let turns = 0
    const talk = async (turn: Turn): Promise<void> => {
      for (; performance.now() < deadline; turns++) {
        const input = newInput()
        assert.equal(await turn(input), echoOf(input))
      }
    }
    const elapsedMs = await timed(() => Promise.all(clients.map(talk)))
    return (1000 * turns) / elapsedMs
  }
}

/** acpx is left out: it sleeps for a second between a session's turns, so its rate would measure only that. */
const wholeTurns = async (drover: Drover, opencode: OpenCode): Promise<Row> => {
  const [ours, theirs] = await interleave(3, [
    await turnRate(async () => drover.turn.bind(drover, await drover.create())),
    await turnRate(() => opencode.converse()),
  ])
  return againstOpenCode(`whole turns, ${CLIENTS} clients`, { Drover: ours, OpenCode: theirs }, perSecond, 5, 10)
}

/** Each sample has a new session, so that no tool pays for the history of the last. */
const chunks = async (drover: Drover): Promise<Row> => {
  const prompt = streamPrompt(20_000, 32)
  const expected = await wholeReplyTo(prompt)
  const check = (reply: string): void => assert(reply === expected, "The streamed reply is wrong.")
  const acpxTurn = embedAcpx()

  const droverToEnd: Trial = async () => {
    const turn = await warm(drover.watchTurn.bind(drover, await drover.create()))
    return timed(() => turn(prompt), check)
  }
  const acpxToLastText: Trial = async () => {
    const sessionKey = randomUUID()
    await warm(async (text) => (await acpxTurn(sessionKey, text)).text)
    const { text, lastTextMs } = await acpxTurn(sessionKey, prompt)
    check(text)
    return lastTextMs
  }
  const [ours, theirs, floor] = await interleave(STREAM_ROUNDS, [
    droverToEnd,
    acpxToLastText,
    () => agentAlone(drover, prompt),
  ])
  const ratio = median(theirs) / median(ours)
  // No host can be faster than the agent, so that is the aim.
  const aim = median(theirs) / median(floor)
  return {
    Work: "20,000 chunks of 32 bytes",
    Drover: spread(ours, ms),
    acpx: spread(theirs, ms),
    "The agent alone": spread(floor, ms),
    Ratio: times(ratio),
    ...atLeast(ratio, times, 1.5, aim),
  }
}

export const turns: Section = async () => {
  const drover = await Drover.open()
  const streamed = await chunks(drover)
  return [[await wholeTurns(drover, await OpenCode.open())], [streamed]]
}
