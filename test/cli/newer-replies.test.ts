import { renameSync } from "node:fs"
import { createServer, request } from "node:http"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { expect, onTestFinished, test } from "vitest"
import { SessionHome } from "../support/session-home.ts"

/** Gives every object one more field, and follows each event with one of a new type and a record of a new kind. */
const fromTheFuture = (line) => {
  const isObject = (value) => value?.constructor === Object
  const record = JSON.parse(line, (_, value) => (isObject(value) ? { ...value, newField: { a: [1] } } : value))
  const more = record.kind === "event" ? [{ ...record, type: "future.happened", data: {} }, { kind: "future" }] : []
  return [record, ...more].map((one) => `${JSON.stringify(one)}\n`).join("")
}

const interpose = (home) => {
  const [socket, socketPath] = [join(home.path, "run/host.sock"), join(home.path, "run/real.sock")]
  renameSync(socket, socketPath)
  const proxy = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming)
    const { method, url: path, headers } = incoming
    const upstream = request({ socketPath, method, path, headers, agent: false }, (reply) => {
      const { "content-length": _, ...rest } = reply.headers
      outgoing.writeHead(reply.statusCode, rest)
      let partial = ""
      reply.setEncoding("utf8").on("error", () => {})
      reply.on("data", (chunk) => {
        const lines = (partial + chunk).split("\n")
        partial = lines.pop()
        outgoing.write(lines.map(fromTheFuture).join(""))
      })
      reply.on("end", () => outgoing.end(partial && fromTheFuture(partial)))
    })
    // In one write, since the host may answer and hang up before a second.
    upstream.on("error", () => outgoing.destroy()).end(body)
    outgoing.on("close", () => upstream.destroy())
  }).listen(socket)
  onTestFinished(() => {
    proxy.close()
    renameSync(socketPath, socket)
  })
}

test("the CLI ignores fields, event types and record kinds that it does not know", async () => {
  const home = await SessionHome.own()
  const id = await home.finished("shell", "true")
  interpose(home)
  expect(await home.cli("resume", id, "echo fine", "--yolo")).toMatchObject({ code: 0, stdout: "fine\n", stderr: "" })
  for (const [args, shown] of [
    [["wait", id], "fine"],
    [["ps"], id],
    [["sessions", "read", id], "fine"],
    [["watch", id, "--from-start", "--no-follow"], "future.happened"],
  ]) {
    expect(await home.cli(...args)).toMatchObject({ code: 0, stdout: expect.stringContaining(shown), stderr: "" })
  }
})
