import assert from "node:assert/strict"
import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { onCleanUp } from "../clean-up.ts"
import { Drover, droverCommand } from "../drover.ts"
import { peakResidentBytes } from "../process-stats.ts"
import type { Row, Section, Table } from "../section.ts"
import { atMost, capped, count, megabytes, ms } from "../table.ts"
import { interleave, median, spread, timed } from "../timing.ts"

const CALL_ROUNDS = 200
const WORKER_ROUNDS = 10
const REPOSITORY_FILES = [10, 5000]
const FILES_PER_FOLDER = 100

/** The same operations as MCP tools and through the API. */
const mcpTables = async (): Promise<ReadonlyArray<Table>> => {
  const drover = await Drover.open()
  const sessionId = await drover.create()
  await drover.turn(sessionId, "hello")
  const capabilities = ["discover", "read", "message"].flatMap((name) => ["--capability", `sessions:${name}`])
  await drover.cli(["access", "profiles", "create", "editor", ...capabilities, "--project", ".", "--credential-store"])
  const [command = "", ...args] = [...droverCommand, "mcp", "--profile", "editor"].map(String)
  const transport = new StdioClientTransport({ command, args, env: drover.env, cwd: drover.work })
  const client = new Client({ name: "benchmark", version: "1" })
  await client.connect(transport)
  onCleanUp(() => client.close())

  const compare = async (name: string, given: Record<string, unknown>, api: () => Promise<object>): Promise<Row> => {
    const check = (result: object): void =>
      assert(JSON.stringify(result).includes(sessionId) && !("isError" in result && result.isError))
    const [throughMcp, throughApi] = await interleave(CALL_ROUNDS, [
      () => timed(() => client.callTool({ name, arguments: given }), check),
      () => timed(api, check),
    ])
    const added = median(throughMcp) - median(throughApi)
    const cells = { Tool: `${name} ${given.action ?? ""}`, MCP: spread(throughMcp), API: spread(throughApi) }
    return { ...cells, Added: ms(added), ...atMost(added, ms, 10) }
  }
  const rows = [
    await compare("read", { action: "list" }, () => drover.api("list", {})),
    await compare("read", { action: "items", sessionId }, () => drover.api("items", { sessionId })),
    await compare("wait", { ids: [sessionId] }, () => drover.api("wait-boundary", { ids: [sessionId] })),
  ]
  return [rows, [capped("peak RSS of `drover mcp`", peakResidentBytes(transport.pid ?? 0), megabytes, 80e6)]]
}

const commitFiles = async (drover: Drover, files: number): Promise<void> => {
  for (let index = 0; index < files; index++) {
    const folder = join(drover.work, String(Math.floor(index / FILES_PER_FOLDER)))
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, `${index}.txt`), `${index}\n`.repeat(200))
  }
  for (const args of ["init -q", "add -A", "-c user.name=Test -c user.email=test@example.com commit -qm First"])
    await drover.run(["git", ...args.split(" ")])
}

/** Each Worker is a shell that writes one file. */
const workerRow = async (files: number): Promise<Row> => {
  const drover = await Drover.open()
  await commitFiles(drover, files)
  const settings = { agent: "shell", authorization: "yolo" } as const
  const { sessionId } = await drover.api("launch", { ...settings, directory: drover.work, message: { text: "cat" } })
  const steps = { spawn: [] as number[], worktree: [] as number[], diff: [] as number[], merge: [] as number[] }

  const spawn = async (samples: number[], text: string, workspace?: "new-worktree"): Promise<string> => {
    const start = performance.now()
    const worker = await drover.api("spawn", {
      ...settings,
      sessionId,
      message: { text },
      ...(workspace && { workspace }),
    })
    await drover.api("wait-boundary", { ids: [worker.sessionId] })
    samples.push(performance.now() - start)
    return worker.sessionId
  }
  for (let round = 0; round < WORKER_ROUNDS; round++) {
    const file = `new-${round}.txt`
    await spawn(steps.spawn, "true")
    const worker = { sessionId: await spawn(steps.worktree, `echo new >${file}`, "new-worktree") }
    steps.diff.push(
      await timed(
        () => drover.api("diff", worker),
        ({ patch }) => assert(patch?.includes(file)),
      ),
    )
    steps.merge.push(
      await timed(
        () => drover.api("merge", worker),
        () => assert(existsSync(join(drover.work, file))),
      ),
    )
  }
  return {
    Files: count(files),
    "Spawn to result": spread(steps.spawn),
    "The same, in a new worktree": spread(steps.worktree),
    Diff: spread(steps.diff),
    Merge: spread(steps.merge),
  }
}

export const workers: Section = async () => {
  const rows: Array<Row> = []
  for (const files of REPOSITORY_FILES) rows.push(await workerRow(files))
  return [rows, ...(await mcpTables())]
}
