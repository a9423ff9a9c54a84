import { randomUUID } from "node:crypto"
import { existsSync } from "node:fs"
import type { Readable, Writable } from "node:stream"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type { Scope } from "effect/Scope"
import { jsonLine } from "../../../domain/json-line.ts"
import { type ErrorReply, headers, homeFiles, LONGEST_TOOL_CALL_MS, TOOLS_ROUTE } from "../../../domain/protocol.ts"
import { Refusal, refusal } from "../../../domain/refusal.ts"
import { Home } from "../../os/home.ts"
import type { RunFailure } from "../run-failure.ts"
import { readLines } from "../runners/json-lines.ts"
import { asObject, asOptionalText, type JsonObject, parseObject } from "../runners/json-values.ts"

// The host has the tools and the MCP library, once for all agents. A keeper only holds each request until a host has answered it.

const RETRY_MS = 50

/** A host answers sooner than this, and an agent waits longer. */
const PATIENCE_MS = LONGEST_TOOL_CALL_MS + 5000

const INTERNAL_ERROR = -32603

type Headers = Readonly<Record<string, string | number>>

/** The host's reply, or nothing if there is no host or it is leaving. The socket is named from the home, where a keeper works. */
const post = Effect.fnUntraced(function* (
  line: string,
  fields: Headers,
): Effect.fn.Return<JsonObject | undefined, Refusal> {
  const { request } = yield* Effect.promise(() => import("node:http"))
  const reply = yield* Effect.async<{ readonly status: number | undefined; readonly body: string } | undefined>(
    (resume, signal) => {
      const lost = (): void => resume(Effect.succeed(undefined))
      request({
        socketPath: homeFiles.socket,
        path: TOOLS_ROUTE,
        method: "POST",
        headers: fields,
        agent: false,
        signal,
      })
        .on("response", (response) => {
          let body = ""
          response.setEncoding("utf8").on("data", (chunk: string) => {
            body += chunk
          })
          response.on("end", () => resume(Effect.succeed({ status: response.statusCode, body }))).on("error", lost)
        })
        .on("error", lost)
        .end(line)
    },
  )
  if (reply === undefined) return undefined
  if (reply.status === 200) return parseObject(reply.body)
  const error = new Refusal((JSON.parse(reply.body) as ErrorReply).error)
  return error.is("host_closing") ? undefined : yield* error
})

/** Every try has the same key, so a command acts once. Bringing a host back is left to `revival.ts`. */
const askAnyHost = Effect.fnUntraced(function* (
  line: string,
  fields: Headers,
): Effect.fn.Return<JsonObject, Refusal, Home> {
  const home = yield* Home
  const startMs = performance.now()
  for (let elapsedMs = 0; ; elapsedMs = Math.round(performance.now() - startMs)) {
    const reply = yield* post(line, { ...fields, [headers.elapsedMs]: elapsedMs })
    if (reply !== undefined) return reply
    if (existsSync(home.file("stopped"))) return yield* refusal("host_stopped", "The host was stopped.")
    yield* Effect.sleep(RETRY_MS)
  }
})

const refusalReply = ({ id, method, params }: JsonObject, error: Refusal, madeUpKey: string): JsonObject => {
  if (method !== "tools/call") return { jsonrpc: "2.0", id, error: { code: INTERNAL_ERROR, message: error.message } }
  const unsettled = error.kind === "host_unavailable" && {
    idempotencyKey: asOptionalText(asObject(asObject(params).arguments).idempotencyKey) ?? madeUpKey,
    advice: "A command may or may not have been carried out. To settle it, repeat it with this idempotencyKey.",
  }
  const text = JSON.stringify({ error: error.body, ...unsettled })
  return { jsonrpc: "2.0", id, result: { content: [{ type: "text", text }], isError: true, resultType: "complete" } }
}

const answer = (message: JsonObject, line: string, fields: Headers): Effect.Effect<JsonObject, never, Home> => {
  const key = randomUUID()
  return askAnyHost(line, { ...fields, [headers.idempotencyKey]: key }).pipe(
    Effect.timeoutFail({
      duration: PATIENCE_MS,
      onTimeout: () => refusal("host_unresponsive", `No host has answered for ${PATIENCE_MS / 1000} s.`),
    }),
    Effect.catchAll((error) => Effect.succeed(refusalReply(message, error, key))),
  )
}

/** Passes an MCP client's requests to the host, until they end. The first line is the `Authorization` header, which the host checks. */
export const relay = Effect.fnUntraced(function* (
  requests: Readable,
  replies: Writable,
  umask: number | undefined,
): Effect.fn.Return<void, RunFailure, Home | Scope> {
  const calls = yield* FiberMap.make<unknown>()
  const start = yield* FiberMap.runtime(calls)<Home>()
  const send = (reply: JsonObject): boolean => replies.write(`${jsonLine(reply)}\n`)
  let fields: Headers | undefined
  yield* readLines(requests, (line) => {
    if (fields === undefined) {
      fields = { authorization: line, ...(umask !== undefined && { [headers.umask]: umask.toString(8) }) }
      return
    }
    const message = parseObject(line)
    if (message?.method === "notifications/cancelled") start(asObject(message.params).requestId, Effect.void)
    else if (message?.method !== undefined && message.id !== undefined)
      start(message.id, Effect.map(answer(message, line, fields), send))
  })
})
