import { expect, test } from "vitest"
import { grant } from "../access/profiles.ts"
import { program } from "../support/build-programs.ts"
import { offerEngineSocket } from "../support/engine-socket.ts"
import { script } from "../support/home.ts"
import { containedHome } from "./harness.ts"

test("a profile can decline a question of a run that has the host's Docker, and only the owner can answer it", async () => {
  const { home, keys } = await containedHome("docker")
  await offerEngineSocket(home)
  const command = [process.execPath, program("puppet"), home.work]
  home.define("puppet", { runner: "acp", command, hostDocker: true, ...keys })
  const question = { form: { next: { type: "string" } } }
  const id = await home.launch("puppet", script(question, question), "--allow-host-docker")
  const { flags } = await grant(home)
  const answer = async (...words) => home.json("answer", id, (await home.wait(id)).pending_requests[0].id, ...words)
  expect(await answer("their words", ...flags)).toMatchObject({ code: 4, error: { code: "owner_only" } })
  expect((await answer("--reject", ...flags)).code).toBe(0)
  expect((await answer("my words")).code).toBe(0)
  expect((await home.wait(id)).final).toContain("my words")
})
