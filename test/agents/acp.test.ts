import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { agentHome, pendingRequest } from "./harness.ts"

test("opencode acp asks, writes and replies, and goes on with the conversation after a host restart", async () => {
  const { home, model, tools } = await agentHome("opencode")
  // It opens a port even as an ACP agent, and by default it asks for nothing.
  Object.assign(home.env, { OPENCODE_SERVER_PASSWORD: "dummy", OPENCODE_PERMISSION: '{"edit":"ask"}' })
  home.define("over-acp", { runner: "acp", command: ["opencode", "acp"] })
  const file = join(home.work, "note.txt")
  const task = model.script(tools.write(file, "hello\n"), { say: "The note is written." })
  const id = await home.launch("over-acp", task)

  const request = await pendingRequest(home, id)
  expect(request).toMatchObject({ kind: "permission", details: { paths: [file] } })
  expect(existsSync(file)).toBe(false)
  await home.ok("answer", id, request.id, "allow")
  expect(await home.ok("wait", id)).toMatchObject({ state: "completed", final: "The note is written." })
  expect(readFileSync(file, "utf8")).toBe("hello\n")

  await home.ok("host", "stop")
  expect(await home.cli("resume", id, model.script({ say: "I remember." }))).toMatchObject({
    code: 0,
    stdout: "I remember.\n",
  })
  expect(model.requests.at(-1)).toContain(task)
  expect(model.requests.at(-1)).toContain("The note is written.")
  expect((await home.transcript(id)).map(([kind]) => kind)).toEqual([
    ...["user_message", "tool_call", "tool_result", "assistant_message"],
    ...["user_message", "assistant_message"],
  ])
})
