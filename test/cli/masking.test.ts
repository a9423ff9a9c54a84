import { chmodSync, readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { MiB } from "../../src/domain/limits.ts"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

const KEY = "sk-live-7Hq2mZx9Rt4Vw8Ys"
const MASK = "[secret:API_KEY]"
const env = { API_KEY: KEY, DB_PASSWORD: 'q"7Hq2\\é/\nZx9Rt' }

const home = SessionHome.shared({ config: { semantic: { enabled: false } } })
const puppet = home.puppet()
const start = async (agent, task, ...flags) =>
  (await home.ok("run", agent, task, "--detach", ...flags, { env })).session_id
const itemsOf = async (id) => (await home.ok("sessions", "items", id)).items.slice(1)

test("a key that is printed, even in pieces, is not streamed, stored, found or exported", async () => {
  const task = 'printf %s "$API_KEY" | tee file | cut -c1-12 | tr -d "\\n"; read go; cut -c13- file'
  const running = home.start("run", "shell", `printf "is "; ${task}`, "--yolo", { env })
  await running.until(({ stdout }) => stdout.includes("is "))
  const [{ session_id: id }] = (await home.json("ps")).lines
  await home.event(id, "output.text")
  await home.ok("send", id, "go", "--steer")
  // The steer is an item of its own, and comes between the two halves.
  expect((await running.done).stdout).toBe(`is ${MASK}\n${MASK}\n`)

  const whole = await home.cli("resume", id, 'printf "%s" "$API_KEY" | fold -w1 | tr -d "\\n"; echo', "--yolo", { env })
  expect(whole.stdout).toBe(`${MASK}\n`)
  expect(readFileSync(join(home.work, "file"), "utf8")).toBe(KEY)
  expect((await home.ok("search", KEY, "--full-transcript", "--require-fresh")).sessions).toEqual([])
  expect((await home.cli("sessions", "export", id)).stdout).toContain(MASK)
  const files = readdirSync(home.path, { recursive: true }).map((name) => join(home.path, name))
  expect(files.filter((file) => statSync(file).isFile() && readFileSync(file).includes(KEY.slice(0, 12)))).toEqual([])
})

test("reasoning, tools and escaped forms are masked, and the input is not", async () => {
  const json = JSON.stringify(env.DB_PASSWORD)
  const task = script(
    { think: KEY.slice(0, 5) },
    { think: KEY.slice(5) },
    { tool: `curl ${KEY}`, input: { [KEY]: [env.DB_PASSWORD, json] }, output: json.replace("é", "\\u00e9") },
    { say: encodeURIComponent(env.DB_PASSWORD) },
  )
  const id = await start(puppet, task)
  await home.wait(id)
  const password = "[secret:DB_PASSWORD]"
  expect(await itemsOf(id)).toMatchObject([
    { kind: "reasoning", text: MASK },
    { text: `curl ${MASK}`, arguments: JSON.stringify({ [MASK]: [password, `"${password}"`] }) },
    { text: `"${password}"` },
    { text: password },
  ])
  expect([home.received.at(-1), (await home.transcript(id))[0][1]]).toEqual([task, task])
})

test("a tool's output is masked before it is cut at its limit", async () => {
  // Unmasked, the limit would fall inside a key.
  const line = (".".repeat(((4 * MiB) % 1000) - 12) + KEY).padEnd(1000, ".")
  const id = await start(puppet, script({ tool: "cat", output: line, times: (5 * MiB) / 1000 }))
  await home.wait(id)
  const { items } = await home.ok("sessions", "items", id, "--after", 2)
  expect([items[0].text.includes("[cut at 4 MiB"), items[0].text.includes("sk-")]).toEqual([true, false])
})

test("a request shows no secret, a grant covers the unmasked command, and an option goes back as offered", async () => {
  const ask = (key) => ({ permission: { title: `use ${key}`, kind: "execute", rawInput: { command: `use ${key}` } } })
  const form = { form: { pick: { type: "string", enum: ["none", KEY] } } }
  const id = await start(puppet, script(ask(KEY), ask(KEY), ask(MASK), form))
  const answer = async (...words) => {
    const [{ id: requestId, details }] = (await home.wait(id)).pending_requests
    await home.ok("answer", id, requestId, ...words)
    return details
  }
  expect(await answer("allow", "--always")).toMatchObject({ title: `use ${MASK}`, command: `use ${MASK}` })
  await answer("deny")
  expect(await answer("2")).toMatchObject({ questions: [{ options: ["none", MASK] }] })
  await home.wait(id)
  expect((await home.texts(id)).join("")).toBe(`allow;allow;reject;{"action":"accept","content":{"pick":"${MASK}"}}`)
})

test("errors are masked, also where the kept end of stderr begins inside a secret", async () => {
  const failure = async (...steps) => (await home.wait(await start(puppet, script(...steps)))).error.message
  expect(await failure({ fail: `bad key ${KEY}` })).toContain(`bad key ${MASK}`)
  const message = await failure({ stderr: `${KEY}${".".repeat(4050)} ${KEY}` }, { exit: 1 })
  expect(message.replace(/\.{9,}/, "…")).toContain(`stderr: ${MASK}… ${MASK}`)
})

test("an MCP server's secrets are masked whatever their names, and so is the agent's own credential", async () => {
  const agent = home.puppet({ name: "tooled", mcpServers: { one: { command: ["true"], env: ["TRACKER"] } } })
  const { final } = await home.wait(await start(agent, script({ tell: "opening" }), "--env", "TRACKER=abcd-1234"))
  const values = JSON.parse(final).mcpServers.flatMap((server) => server.env.map(({ value }) => value))
  expect(values).toEqual(["[secret:TRACKER]", home.path, expect.stringMatching(/^\[secret:DROVER_\w+\]$/)])
})

test("host.log does not repeat a secret that a container engine quotes", async () => {
  const own = await SessionHome.own()
  const engine = own.write("engine", `#!/bin/sh\n[ "$1" = info ] && echo {} && exit\necho no: ${KEY} >&2; exit 1\n`)
  chmodSync(engine, 0o755)
  own.configure({ containerEngine: [engine] })
  await own.cli("run", "shell", "true", "--runtime", "docker", { env })
  expect(readFileSync(join(own.path, "host.log"), "utf8")).toContain(`no: ${MASK}`)
})
