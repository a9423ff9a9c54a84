import { codingAgents } from "./runner-names.ts"

export type HistorySource = (typeof codingAgents)[number]

/** The agents whose own history can be imported. */
export const historySources: ReadonlyArray<HistorySource> = codingAgents
