import assert from "node:assert/strict"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { setUpPodman } from "../../test/containers/podman.ts"
import { onCleanUp } from "../clean-up.ts"
import { Drover } from "../drover.ts"
import { echoOf } from "../script.ts"
import type { Row, Section } from "../section.ts"
import { atMost, times } from "../table.ts"
import { interleave, median, spread, type Trial, timed } from "../timing.ts"

const WARM_ROUNDS = 200
const COLD_ROUNDS = 10
const MOST_WARM_RATIO = 1.5

const rowOf = async (work: string, rounds: number, local: Trial, contained: Trial, must?: number): Promise<Row> => {
  const [here, there] = await interleave(rounds, [local, contained])
  const ratio = median(there) / median(here)
  return {
    Work: work,
    Local: spread(here),
    Container: spread(there),
    Ratio: times(ratio),
    ...atMost(ratio, times, must),
  }
}

/** The same turns on the `local` runtime and in a container of a Podman with its own storage. */
export const containers: Section = async () => {
  const { engines, remove } = setUpPodman()
  onCleanUp(async () => remove())
  const drover = await Drover.open()
  writeFileSync(drover.home.file("config"), JSON.stringify({ containerEngine: [engines.tooled] }))
  const define = (name: string, keys: object): void =>
    writeFileSync(join(drover.home.file("agents"), `${name}.md`), `---\n${JSON.stringify(keys)}\n---\n`)
  define("free-shell", { runner: "shell", authorization: "yolo" })
  define("bound-echo", { runner: "acp", command: [join(drover.root, "bin/echo-agent")] })

  const bindings = [{ name: "programs", path: join(drover.root, "bin") }]
  const create = async (agent: string, runtime: "local" | "docker"): Promise<string> =>
    (await drover.api("create", { directory: drover.work, agent, runtime, bindings })).sessionId
  const turn = (sessionId: string, text: string, reply: string): Promise<number> =>
    timed(
      () => drover.turn(sessionId, text),
      (final) => assert.equal(final, reply),
    )

  const warm = async (work: string, agent: string, text: string, reply: string): Promise<Row> => {
    const local = await create(agent, "local")
    const contained = await create(agent, "docker")
    return rowOf(
      work,
      WARM_ROUNDS,
      () => turn(local, text, reply),
      () => turn(contained, text, reply),
      MOST_WARM_RATIO,
    )
  }
  const first = (runtime: "local" | "docker") => async (): Promise<number> =>
    turn(await create("free-shell", runtime), "echo hello", "hello\n")

  return [
    [
      await warm("Warm turn of an agent, through the API", "bound-echo", "hello", echoOf("hello")),
      await warm("Warm turn of `shell`, through the API", "free-shell", "echo hello", "hello\n"),
      await rowOf("First turn of `shell`", COLD_ROUNDS, first("local"), first("docker")),
    ],
  ]
}
