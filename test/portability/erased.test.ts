import { join } from "node:path"
import { expect, test } from "vitest"
import { HistoryHome, recorded } from "../histories/history-home.ts"
import { finished } from "../operators/log-file.ts"
import { script, TestHome } from "../support/home.ts"

const skippedAsErased = {
  sessionsAdded: 0,
  skipped: expect.arrayContaining([{ file: expect.any(String), reason: expect.stringContaining("was erased") }]),
}

test.each(["claude", "codex", "pi"])("an erased session of %s returns only when its file is named", async (agent) => {
  const home = new HistoryHome()
  const file = home.keep(agent)
  const { id, transcript } = await home.importOne(agent)
  await home.ok("clean", "--session", id, "--apply")
  await home.ok("projections", "rebuild")
  expect(await home.importFrom(agent)).toMatchObject(skippedAsErased)
  expect(await home.importFrom(agent, join(file, ".."))).toMatchObject(skippedAsErased)
  expect(await home.listed()).toEqual([])

  expect(await home.importOne(agent, file)).toMatchObject({ id, transcript })
  expect(await home.importFrom(agent)).toMatchObject({ sessionsUnchanged: 1 })
})

test("naming OpenCode's database, which holds every conversation, brings no erased one back", async () => {
  const home = new HistoryHome()
  const { name } = home.keepDatabase()
  const { id } = await home.importOne("opencode")
  await home.ok("clean", "--session", id, "--apply")
  for (const paths of [[], [name]]) expect(await home.importFrom("opencode", ...paths)).toMatchObject(skippedAsErased)
})

test("an erased session that Drover ran does not come in as its agent's history", async () => {
  const home = new HistoryHome()
  const id = await home.launch(home.puppet(), "hello")
  await home.wait(id)
  const { contextId } = (await home.event(id, "session.context_saved")).data
  const [heading, ...rows] = recorded("pi")
  home.keep("pi", [{ ...heading, id: contextId }, ...rows])
  await home.ok("clean", "--session", id, "--apply")
  expect(await home.importFrom("pi")).toMatchObject(skippedAsErased)
})

test("the preview names each copy in another session, and shows titles", async () => {
  const home = new TestHome()
  const source = await finished(home, "echo zebra", "--title", "The source")
  const heir = await finished(home, "true", "--from", source, "--title", "The heir")
  const grandchild = await finished(home, "true", "--from", heir, "--title", "The next")
  const erasedHeir = await finished(home, "true", "--from", source)
  const listener = await home.launch(home.puppet(), script({ say: "hi" }), "--title", "The listener")
  await home.wait(listener)
  await home.ok("sessions", "report", source, "--target", listener, "--text", "zebra found")
  await home.ok("sessions", "report", heir, "--target", listener, "--text", "nothing of the source")
  await home.ok("clean", "--session", erasedHeir, "--apply")

  const { copies, titles } = await home.ok("clean", "--session", source)
  expect(copies.slice(1)).toEqual([
    `Item 1 of ${heir}: the transcript of ${source}`,
    `Item 1 of ${grandchild}: the transcript of ${heir}, which may quote ${source}`,
    `Item 3 of ${listener}: a report from ${source}`,
  ])
  expect(titles).toMatchObject({ [source]: "The source", [listener]: "The listener" })
  const { stdout } = await home.cli("clean", "--session", source)
  expect(stdout).toContain(`\n  ${source} "The source"\n`)
  expect(stdout).toContain(`Item 1 of ${heir} "The heir"`)
  expect((await home.cli("clean", "--older-than", "0s")).stdout).toContain(`${heir} "The heir"  It can be resumed`)

  // A copy that came by way of an export is one too.
  const other = new TestHome()
  for (const id of [source, heir])
    await other.ok("import", other.write(id, (await home.cli("sessions", "export", id, "--jsonl")).stdout))
  expect((await other.ok("clean", "--session", source)).copies).toContain(copies[1])
})
