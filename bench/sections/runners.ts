import type { Section } from "../section.ts"
import { atMost, ms } from "../table.ts"
import { median, type Samples, spread } from "../timing.ts"

const TURNS = 30

interface Overhead {
  readonly agent: string
  readonly direct: Samples
  readonly drover: Samples
  readonly added: Samples
}

interface AgentTests {
  readonly measureOverheads: (turns: number) => Promise<ReadonlyArray<Overhead>>
}

/** Loading it installs the agents. It needs their packages, so it is named in a way that the type checker does not follow. */
const AGENT_TESTS = "../../test/agents/overhead.ts"

export const runners: Section = async () => {
  const { measureOverheads }: AgentTests = await import(AGENT_TESTS)
  return [
    (await measureOverheads(TURNS)).map(({ agent, direct, drover, added }) => ({
      Agent: agent,
      Directly: spread(direct),
      "Through Drover": spread(drover),
      Added: ms(median(added)),
      ...atMost(median(added), ms, 20),
    })),
  ]
}
