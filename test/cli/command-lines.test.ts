import { join } from "node:path"
import { expect, test } from "vitest"
import { repository } from "../support/build-programs.ts"
import { script } from "../support/home.ts"
import { SessionHome } from "../support/session-home.ts"

// Whole command lines, as people who come from similar tools type them into a shell.

const home = SessionHome.shared({ config: { defaultAgent: "obliging" } })
home.define("obliging", { runner: "shell", authorization: "yolo" })
home.puppet({ name: "project-core" })

const type = async (line, code = 0) => {
  const result = await home.shell(`drover ${line}`).done
  expect(result.code, `${line}\n${result.stdout}${result.stderr}`).toBe(code)
  return result
}

test("the loop of run, wait, send and wait, and the verbs around it", async () => {
  home.write("brief.md", "The brief")
  home.write("followup.md", "The follow-up")
  const { session_id: id } = (await type("run project-core --task-file ./brief.md --detach --json")).json
  expect((await type(`wait ${id} --timeout 120 --json`)).json.final).toBe("echo: The brief")
  const { run_id, after_sequence } = (await type(`send ${id} --task-file ./followup.md --json`)).json
  expect((await type(`wait ${run_id} --run --after ${after_sequence} --timeout 120 --json`)).json.final).toBe(
    "echo: The follow-up",
  )

  for (const line of ["ps", "ps --all", "ps --json", `attach ${id} --json`])
    expect((await type(line)).stdout).toContain(id)
  for (const line of [`attach ${id}`, "attach", `attach ${id} --final`])
    expect((await type(line)).stdout).toBe("echo: The follow-up\n")

  for (const line of [
    `send ${id} "plain" --json`,
    `send ${id} --task-file followup.md --queue --json`,
    `send ${id} --stdin --json < brief.md`,
    `resume ${id} "followed"`,
    `resume ${id} --task "detached" --detach`,
  ]) {
    await type(line)
    await home.idle(id)
  }
  expect(home.received.slice(2)).toEqual(["plain", "The follow-up", "The brief", "followed", "detached"])
})

test("answering and killing", async () => {
  home.write("answer.json", '[["from a file"]]')
  const [ask, field] = [{ permission: { title: "x" } }, { type: "string" }]
  const id = await home.begin(
    "project-core",
    script(ask, ask, { form: { a: field, b: field } }, { form: { a: field } }, { form: { a: field } }, ask),
  )
  for (const answer of ["allow --json", "deny", `'[["one"],["two"]]'`, "--response-file answer.json", "--reject"]) {
    await type(`answer ${id} ${(await home.boundary(id)).pending_requests[0].id} ${answer}`)
  }
  await home.boundary(id)
  await type(`kill ${id}`)
  expect((await home.texts(id)).join("")).toMatch(/^allow;reject;.*"one".*"two".*"from a file".*"decline"/)
  expect((await home.cli("attach", id)).stderr).not.toContain("drover answer")
})

test("a response file is an answer in a documented form, or is refused", async () => {
  const form = { form: { a: { type: "string" } } }
  const id = await home.begin("project-core", script(form, form))
  const answer = async (content, code) => {
    home.write("response", content)
    await type(`answer ${id} ${(await home.boundary(id)).pending_requests[0].id} --response-file response`, code)
  }
  for (const slip of ["\n", '["yes"]', '{"a":"yes"}', '```json\n[["yes"]]\n```']) await answer(slip, 2)
  await answer('{"kind":"answers","answers":[["yes"]]}\n', 0)
  await answer("[x] done\n", 0)
  await home.boundary(id)
  expect((await home.texts(id)).join("")).toMatch(/"a":"yes".*"a":"\[x\] done"/)
})

test("a profile that cannot read still learns the id of its run, and an update shows what it left", async () => {
  const policy = "--all --capability sessions:create --capability sessions:start"
  await type(`access profiles create blind ${policy} --export-root . --credential-store`)
  const { stdout, stderr } = await type("run shell true --profile blind --json", 4)
  const { sessionId } = await home.call("locate")
  expect(JSON.parse(stdout.trim().split("\n").at(-1)).session_id).toBe(sessionId)
  expect(stderr).toMatch(new RegExp(`${sessionId}.*--detach`))
  expect((await type(`access profiles update blind ${policy}`)).stdout).toMatch(/export roots +none/)
})

test("a cursor that a replay printed after a clean resumes with --past-erasures", async () => {
  await type(`clean --session ${await home.finished("shell", "true")} --apply`)
  const [{ cursor }, ...later] = await home.events()
  const resume = `watch --after-host ${cursor.hostInstanceId} --after-sequence ${cursor.sequence} --no-follow --jsonl`
  await type(resume, 9)
  expect((await type(`${resume} --past-erasures`)).events.slice(0, later.length)).toEqual(later)
})

test("a transcript names a tool once, also where its title begins with the name", async () => {
  await type(`import --from claude "${join(repository, "test/histories/fixtures/claude.jsonl")}"`)
  const { sessionId } = (await home.call("list")).sessions.find(({ agent }) => agent === "claude")
  expect((await type(`sessions read ${sessionId} --full`)).stdout).toContain("→ Write /")
})

test("the sessions verbs, with their output for a person", async () => {
  const [id] = /dr_\w+/.exec(
    (await type('sessions launch . --text "read a; read b; read c; echo \\$a \\$b \\$c; read d" --workspace current'))
      .stdout,
  )
  await type(`sessions follow-up ${id} --text "echo tests"`)
  const [{ followUpId: promoted }] = await home.enqueue(id, "three")
  expect((await type(`sessions queue list ${id} --include-bodies`)).stdout).toContain("echo tests")
  const { items, queueRevision } = await home.call("queue-list", { sessionId: id })
  await type(`sessions queue reorder ${id} ${promoted} ${items[0].followUpId} --queue-revision ${queueRevision}`)
  await type(`sessions queue pause ${id} --queue-revision ${queueRevision + 1}`)
  await type(`sessions steer ${id} --expected-run ${id} --text "one"`)
  await type(`send ${id} "two" --steer --json`)
  await type(`sessions promote ${id} ${promoted} --expected-run ${id}`)
  await home.event(id, "output.text")
  await type(`sessions replace ${id} --expected-run ${id} --text "echo revised"`)
  await type(`sessions wait ${id} --condition idle --timeout-ms 60000`)

  for (const [line, shown] of [
    ["sessions list", id],
    [`sessions status ${id}`, "paused"],
    [`sessions read ${id}`, "one two three"],
    [`sessions read ${id} --full --jsonl`, "revised\\n"],
    [`sessions turns ${id} --limit 50`, "cancelled"],
    [`sessions items ${id} --after 200 --limit 100`, "No items"],
    [`sessions requests list ${id}`, "No requests"],
    [`sessions watch ${id} --from-start --no-follow`, "run.cancelled"],
    ["sessions help", "follow-up"],
    ["agents help", "validate"],
  ]) {
    expect((await type(line)).stdout).toContain(shown)
  }

  const asking = await home.held("echo approved")
  const [request] = (await home.boundary(asking)).pending_requests
  await type(
    `sessions requests respond ${asking} ${asking} ${request.id} --response-json '{"kind":"confirm","accepted":true}' --approve`,
  )
  expect((await home.boundary(asking)).final).toBe("approved\n")
})
