import { readFileSync } from "node:fs"
import { join } from "node:path"
import * as claude from "../../src/host/keeper/runners/claude/translate.ts"
import * as codex from "../../src/host/keeper/runners/codex/translate.ts"
import * as opencode from "../../src/host/keeper/runners/opencode/translate.ts"
import * as pi from "../../src/host/keeper/runners/pi/translate.ts"

const translators = { claude, codex, opencode, pi }

export const agents = Object.keys(translators)

/** What the real program printed in test/agents/recording.test.ts: a turn with four tools and a steer, then a model error. */
export const recording = (agent) =>
  readFileSync(join(import.meta.dirname, "fixtures", `${agent}.jsonl`), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))

const firstValue = (messages, pick) => messages.map(pick).find(Boolean)

/** What each runner tells its translator as it goes, here found in the recording: the conversation, and the steer's ids. */
const knowledge = {
  claude: (messages) => ({
    steer: { inputId: "steer", key: messages.filter(({ state }) => state === "queued")[1].command_uuid },
  }),
  codex: (messages) => ({
    state: { threadId: firstValue(messages, ({ result }) => result?.thread?.id) },
    steer: { inputId: firstValue(messages, ({ params }) => params?.item?.clientId) },
  }),
  opencode: (messages) => ({
    state: { sessionId: firstValue(messages, ({ properties }) => properties?.sessionID) },
    steer: { inputId: messages.flatMap(({ properties }) => properties?.part?.metadata?.droverInput ?? [])[1] },
  }),
  pi: (messages) => ({
    state: { contextId: firstValue(messages, ({ data }) => data?.sessionId) },
    steer: { inputId: "steer" },
  }),
}

/** Gives a function that makes a fresh translator for the recorded conversation, from messages to their signals. */
export const translatorMaker = (agent) => {
  const { state: known, steer } = knowledge[agent](recording(agent))
  return () => {
    const state = { ...translators[agent].initialState(false), ...known }
    state.steers.add(steer.inputId).key = steer.key
    return (...messages) => messages.flatMap((message) => translators[agent].translate(state, message))
  }
}
