import { closeSync, fsyncSync, openSync, writeSync } from "node:fs"
import { join } from "node:path"
import { agentAlone } from "../agent-alone.ts"
import { bareScan } from "../bare-scan.ts"
import { corpus } from "../corpus.ts"
import { peerNode } from "../peers/install.ts"
import { Sandbox } from "../sandbox.ts"
import { streamPrompt } from "../script.ts"
import type { Section } from "../section.ts"
import { ms, perSecond } from "../table.ts"
import { interleave, spread, timed } from "../timing.ts"

const PAGE = Buffer.alloc(4096, "x")

export const floors: Section = async ({ sessions, seed }) => {
  const sandbox = new Sandbox()
  const newerNode = peerNode()
  const [own, peers] = await interleave(20, [() => sandbox.startNode(), () => sandbox.startNode(newerNode)])

  const file = openSync(join(sandbox.root, "synced"), "a")
  const [syncs] = await interleave(500, [() => timed(() => writeSync(file, PAGE) && fsyncSync(file))])
  closeSync(file)

  const { home } = await corpus(sessions / 10, seed)
  const [scans] = await interleave(3, [async () => bareScan(home)])
  const [streams] = await interleave(5, [() => agentAlone(sandbox, streamPrompt(20_000, 32))])
  return [
    [
      { Floor: "`node -e 0`, Drover's Node", Result: spread(own) },
      { Floor: "`node -e 0`, acpx's Node", Result: spread(peers) },
      { Floor: "append 4 KiB and fsync", Result: spread(syncs, ms) },
      { Floor: "scan the log and `JSON.parse`, events", Result: spread(scans, perSecond, 5) },
      { Floor: "the agent says 20,000 chunks", Result: spread(streams) },
    ],
  ]
}
