import { execFile, execSync } from "node:child_process"
import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { promisify } from "node:util"
import { createConfig, lint } from "@redocly/openapi-core"
import { generateSource } from "oazapfts"
import { expect, test } from "vitest"
import { operationNames, operations } from "../../src/domain/operations/index.ts"
import { grant, servingHome } from "../access/profiles.ts"
import { samples } from "../access/samples.ts"
import { stages } from "../access/stages.ts"
import { repository } from "../support/build-programs.ts"
import { script } from "../support/home.ts"
import { fetchOptions } from "./node-fetch.ts"
import { openApi, openApiPath, replyFaults, requestFaults } from "./reference.ts"

/** Calls an operation, holds each line of the reply against the file, and gives the status and the lines. */
const checkedCall = async (home, name, input, headers = {}) => {
  const response = await home.request(name, input, headers)
  const lines = JSON.parse(`[${(await text(response)).trim().split("\n")}]`)
  for (const line of lines) {
    const faults = replyFaults(name, response.statusCode, response.headers["content-type"], line)
    expect.soft(faults, `${name}: ${JSON.stringify(line)}`).toEqual([])
  }
  return { status: response.statusCode, lines }
}

const wholeLog = { afterSequence: 0, follow: false }

test("the OpenAPI file passes Redocly's recommended rules, and has every operation", async () => {
  // Every refusal is under `default`, and the licence is in the package.
  const rules = { "operation-4xx-response": "off", "info-license": "off" }
  const problems = await lint({ ref: openApiPath, config: await createConfig({ extends: ["recommended"], rules }) })
  expect(problems.map(({ ruleId, message, location }) => `${ruleId}: ${message} ${location[0].pointer}`)).toEqual([])
  expect(Object.keys(openApi.paths)).toEqual(operationNames.map((name) => `/v2/${name}`))
})

test("a client that is generated from the file type-checks, and drives a host", async () => {
  const home = await servingHome()
  symlinkSync(join(repository, "node_modules"), join(home.work, "node_modules"))
  home.write("client.ts", await generateSource(openApiPath, { optimistic: true }))
  const program = home.write(
    "program.ts",
    `import { launch, waitBoundary, type WatchLine } from "./client.ts"

    export const echo = async (directory: string, options: object): Promise<string | null> => {
      const input = { directory, agent: "shell", authorization: "yolo", message: { text: "echo hello" } } as const
      const { outcome } = await launch(input, { idempotencyKey: "one" }, options)
      return (await waitBoundary({ ids: [outcome.sessionId] }, {}, options)).outcome.snapshots[0].final
    }

    export const codeOf = (line: WatchLine): string | undefined =>
      "type" in line && line.type === "run.failed" ? line.data.code : undefined

    // @ts-expect-error A field is misspelt.
    export const misspelt = () => waitBoundary({ ids: [], timeout: 1 })`,
  )
  const flags = "--noEmit --strict --skipLibCheck --allowImportingTsExtensions --module preserve".split(" ")
  const checking = promisify(execFile)(join(repository, "node_modules/.bin/tsc"), [...flags, program], {
    cwd: home.work,
  })
  expect((await checking.catch((failure) => failure)).stdout).toBe("")
  expect(await (await import(program)).echo(home.work, await fetchOptions(home))).toBe("hello\n")
})

test("real requests, replies, refusals and events are valid by the file", { timeout: 180_000 }, async () => {
  const home = await servingHome()
  execSync("git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first", {
    cwd: home.work,
  })
  const steps = script({ tool: "ls" }, { cost: 1 }, { say: "x".repeat(5000) }, { permission: { title: "t" } })
  await home.wait(await home.launch(home.puppet(), steps))

  for (const name of operationNames.filter((name) => name !== "host-stop" && name !== "host-restart")) {
    const [stage, inputFor, exitCode = 0] = samples[name] ?? ["idle", () => ({})]
    const staged = await stages[stage](home)
    const input = inputFor({ runId: staged.sessionId, directory: home.work, ...staged })
    expect.soft(requestFaults(name, input), name).toEqual([])
    const { status } = await checkedCall(home, name, input)
    // An operation of the owner's may have a sample that is only well-formed.
    if (operations[name].needs !== "owner") expect.soft(status === 200, name).toBe(exitCode === 0)
    expect.soft(requestFaults(name, { ...input, misspelt: true }), name).not.toEqual([])
    expect.soft((await checkedCall(home, name, { ...input, misspelt: true })).status, name).toBe(400)
    await home.api("interrupt", { sessionId: staged.sessionId })
  }

  const { lines } = await checkedCall(home, "watch", wholeLog)
  expect(new Set(lines.map(({ type }) => type)).size).toBeGreaterThan(30)
  const withoutText = await grant(home, { capabilities: ["sessions:discover"] })
  expect((await checkedCall(home, "watch", wholeLog, withoutText.headers)).lines.length).toBeGreaterThan(100)
})

test("the file lets a reply gain fields, and ties an event's data to its type", () => {
  const cursor = { hostInstanceId: "h", sequence: 1, later: true }
  const event = { kind: "event", cursor, timestamp: 1, caller: "owner", type: "run.stopping", later: true }
  const faultsWith = (data) => replyFaults("watch", 200, "application/x-ndjson", { ...event, data })
  expect(faultsWith({ reason: "interrupted", later: true })).toEqual([])
  expect(faultsWith({ title: "Of another event" })).not.toEqual([])
})
