import assert from "node:assert/strict"
import type { InputOf } from "../../src/domain/operations/index.ts"
import { corpus } from "../corpus.ts"
import { Drover } from "../drover.ts"
import { textOf } from "../http.ts"
import { addProfile } from "../profile.ts"
import type { Row, Section } from "../section.ts"
import { atMost, count, times } from "../table.ts"
import { interleave, median, spread, type Trial, timed } from "../timing.ts"

const REPLAYED_EVENTS = 20_000

export const profiles: Section = async ({ sessions, seed }) => {
  const written = await corpus(sessions, seed)
  const drover = await Drover.open(written)
  const projectOf = new Map(written.written.map(({ id, project }) => [id, project]))
  const replay = { afterSequence: Math.max(0, written.events - REPLAYED_EVENTS), follow: false }
  const rows: Array<Row> = []

  for (const [which, project = ""] of [
    ["largest", written.projects.at(0)],
    ["smallest", written.projects.at(-1)],
  ]) {
    const { credential } = await addProfile(drover, { kind: "projects", paths: [project] })
    const compare = async <Name extends "list" | "watch">(
      work: string,
      rounds: number,
      name: Name,
      input: InputOf<Name>,
    ): Promise<Row> => {
      const trial =
        (secret?: string): Trial =>
        () =>
          timed(
            async () => textOf(await drover.request(name, input, secret)),
            (output) => {
              const shown = new Set(
                Array.from(output.matchAll(/"sessionId":"(\w+)"/g), ([, id = ""]) => projectOf.get(id)),
              )
              assert(
                secret ? shown.size === 1 && shown.has(project) : shown.size > 1,
                `${work} showed the projects ${[...shown]}.`,
              )
            },
          )
      const [owner, scoped] = await interleave(rounds, [trial(), trial(credential)])
      const ratio = median(scoped) / median(owner)
      return {
        Work: work,
        Scope: `the ${which} project`,
        Owner: spread(owner),
        Profile: spread(scoped),
        Ratio: times(ratio),
        ...atMost(ratio, times, 1.5),
      }
    }
    rows.push(await compare("`list`", 100, "list", {}))
    rows.push(await compare(`\`watch\` of the last ${count(REPLAYED_EVENTS)} events`, 5, "watch", replay))
  }
  return [rows]
}
