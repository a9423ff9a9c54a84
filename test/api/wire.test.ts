import { execFile } from "node:child_process"
import { readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { text } from "node:stream/consumers"
import { promisify } from "node:util"
import { expect, test } from "vitest"
import { grant, launch, ownerOf, servingHome } from "../access/profiles.ts"
import { builtCli, script } from "../support/home.ts"
import { fetchOptions } from "./node-fetch.ts"

const PATIENCE_MS = 1500

/** A run that stays silent, and a `fetch` that gives up on silence after `PATIENCE_MS` instead of 300 s. */
const idleRun = async (heartbeatSeconds) => {
  const home = await servingHome({ config: { heartbeatSeconds } })
  const { sessionId } = await launch(home, ownerOf(home), "cat", { authorization: "yolo" })
  const options = await fetchOptions(home, { headersTimeout: PATIENCE_MS, bodyTimeout: PATIENCE_MS })
  const post = (name, input, headers = options.headers) =>
    fetch(`http://drover/v2/${name}`, { ...options, headers, method: "POST", body: JSON.stringify(input) })
  return { home, sessionId, post }
}

test("an idle wait and an idle watch outlive the patience of fetch, and a wait keeps its status", async () => {
  const [beating, silent] = await Promise.all([idleRun(0.1), idleRun(1000)])
  const { home, sessionId, post } = beating
  const profile = await grant(home)
  const waiting = post("wait-boundary", { ids: [sessionId] })
  const revoked = post("wait-boundary", { ids: [sessionId] }, profile.headers)
  const watching = await post("watch", { sessionIds: [sessionId] })

  // These begin later, so once they have given up, the others would have too.
  const outcomeOf = (reading) => reading.catch(({ cause }) => cause.code)
  const ids = [silent.sessionId]
  expect(await outcomeOf(silent.post("wait-boundary", { ids }))).toBe("UND_ERR_HEADERS_TIMEOUT")
  expect(await outcomeOf((await silent.post("watch", { sessionIds: ids })).text())).toBe("UND_ERR_BODY_TIMEOUT")

  await ownerOf(home).ok("profiles-revoke", { name: profile.name })
  expect((await revoked).status).toBe(401)
  await ownerOf(home).ok("interrupt", { sessionId })
  expect((await waiting).status).toBe(200)
  expect((await (await waiting).json()).outcome.snapshots).toMatchObject([{ state: "cancelled" }])

  let received = ""
  for await (const chunk of watching.body.pipeThrough(new TextDecoderStream())) {
    received += chunk
    if (/"run\.cancelled".*\n/.test(received)) break
  }
  const records = JSON.parse(`[${received.trim().split("\n")}]`)
  expect(records.filter(({ kind }) => kind === "cursor").length).toBeGreaterThan(5)
  const sequences = records.map(({ cursor }) => cursor.sequence)
  expect(sequences).toEqual(sequences.toSorted((a, b) => a - b))
})

test("only a client that can take interim replies gets them", async () => {
  const { home, sessionId } = await idleRun(0.05)
  const statusLines = async (...flags) => {
    const secret = readFileSync(join(home.path, "run/owner.secret"), "utf8")
    const body = JSON.stringify({ ids: [sessionId], timeoutMs: 500 })
    const socket = ["--unix-socket", join(home.path, "run/host.sock")]
    const request = ["--header", `Authorization: Bearer ${secret}`, "--data", body, "http://drover/v2/wait-boundary"]
    const { stdout } = await promisify(execFile)("curl", ["--include", ...socket, ...flags, ...request])
    return [...new Set(stdout.match(/^HTTP\/1\.1 \d+/gm))]
  }
  expect(await statusLines()).toEqual(["HTTP/1.1 200"])
  expect(await statusLines("--header", "Prefer: processing")).toEqual(["HTTP/1.1 102", "HTTP/1.1 200"])
})

test("a route is exact, and the credential and the version are checked before the route and the body", async () => {
  const home = await servingHome()
  const codeOf = async (...request) => (await home.api(...request)).error?.code
  for (const route of ["ps?all=true", "ps/", "PS", "/ps", "p%73", "%zz", "later"]) {
    expect(await codeOf(route), route).toBe("operation_not_found")
    expect(await codeOf(route, {}, { authorization: "Bearer wrong" }), route).toBe("invalid_credential")
    expect(await codeOf(route, {}, { "drover-protocol": "999" }), route).toBe("version_mismatch")
  }
  expect(await codeOf("list", "{", { "drover-protocol": "999" })).toBe("version_mismatch")
  expect(await codeOf("list", "{")).toBe("invalid_request")
})

test("a refusal does not quote a secret of a malformed request", async () => {
  const home = await servingHome()
  const environment = { inherited: { KEY: "hunter2" } }
  const requests = [
    ["launch", '{"environment": {"inherited": {"KEY": hunter2}}}'],
    ["launch", [{ environment }]],
    ["launch", { directory: home.work, message: { text: "x" }, environment: [environment] }],
    ["import", { paths: [], variables: ["KEY=hunter2"] }],
  ]
  for (const request of requests) {
    const { error } = await home.api(...request)
    expect(error.code).toBe("invalid_request")
    expect(error.message).not.toContain("hunter2")
  }
})

test("no line on the socket holds a Unicode line break, however long its text", async () => {
  const home = await servingHome()
  const said = "a\u2028b\u2029".repeat(2000)
  const sessionId = await home.launch(home.puppet(), script({ say: said }), "--title", "a\u2028b")
  await home.wait(sessionId)
  const calls = {
    watch: { sessionIds: [sessionId], afterSequence: 0, follow: false },
    items: { sessionId },
    export: { sessionId, format: "markdown" },
  }
  for (const [name, input] of Object.entries(calls)) {
    const body = await text(await home.request(name, input))
    expect(body, name).not.toMatch(/[\u2028\u2029]/)
    expect(body, name).toContain("a\\u2028b\\u2029".repeat(2000))
  }
})

test("the CLI does not carry the HttpApi", () => {
  const bundle = (name) => readFileSync(join(dirname(builtCli), `${name}.bundle.js`), "utf8")
  expect(bundle("host")).toContain("@effect/platform/HttpApi")
  expect(bundle("cli").includes("@effect/platform/HttpApi")).toBe(false)
})
