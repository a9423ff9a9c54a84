import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { eventDeclarations } from "../../src/domain/events/index.ts"
import { RepositoryHome } from "../workers/repository.ts"
import { live } from "./scenario.ts"
import { fixtures, ThawedHome } from "./thawed-home.ts"

// A later version may add fields to what these homes show, and may change nothing else.

const releases = readdirSync(fixtures)

const recorded = (release, name) =>
  JSON.parse(
    `[${readFileSync(join(fixtures, release, `${name}.jsonl`), "utf8")
      .trim()
      .split("\n")}]`,
  )

test.each(releases)("a home written by %s shows the same, before and after a rebuild", async (release) => {
  const home = new ThawedHome(release)
  const events = recorded(release, "events")
  const compare = async () => {
    expect((await home.events()).slice(0, events.length)).toMatchObject(events)
    for (const { request, answer } of recorded(release, "views"))
      expect(await home.answer(request), JSON.stringify(request)).toMatchObject(answer)
  }
  await compare()
  await home.ok("projections", "verify")
  await home.ok("projections", "rebuild")
  await compare()

  const { hostInstanceId, sequence } = events.at(-2).cursor
  const resumed = await home.json("watch", "--after-host", hostInstanceId, "--after-sequence", sequence, "--no-follow")
  expect(resumed.events[0]).toMatchObject(events.at(-1))

  const { sessionId, data } = events.find(({ data }) => data.attachments)
  const bundle = join(home.work, "bundle.zip")
  const { exportOperationId } = await home.ok("sessions", "export", "create", sessionId, bundle, "--format", "bundle")
  await home.ok("sessions", "export", "wait", sessionId, exportOperationId)
  expect(readFileSync(bundle, "latin1")).toContain(`attachments/${data.attachments[0].sha256}`)
})

test("every type of event is in a frozen home, or in the life that the next one is given", async () => {
  const home = new RepositoryHome({ config: { semantic: { enabled: false } } })
  await live(home)
  const events = [...releases.flatMap((release) => recorded(release, "events")), ...(await home.events())]
  const covered = new Set(events.map(({ type }) => type))
  const missing = Object.keys(eventDeclarations).filter((type) => !covered.has(type))
  expect(missing, "Add these to scenario.ts").toEqual([])
})
