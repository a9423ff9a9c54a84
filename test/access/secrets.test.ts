import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import * as Either from "effect/Either"
import { expect, test } from "vitest"
import { TestHome } from "../support/home.ts"

const MAY_RUN = ["create", "start", "message", "read"].flatMap((name) => ["--capability", `sessions:${name}`])

test("a profile's runs get its connection or the session's environment, and no secret is stored or printed", async () => {
  const home = new TestHome()
  home.configure({ connections: { ci: home.write(join(home.root, "ci.env"), "TOKEN=secret-of-connection") } })
  home.define("keyed", { runner: "shell", env: ["TOKEN"], authorization: "yolo" })
  const outputs = []
  const cli = async (...args) => {
    const result = await home.cli(...args)
    outputs.push(result.stdout, result.stderr)
    return result
  }
  const asProfile = { env: { DROVER_PROFILE: "ci", TOKEN: "secret-of-caller", LANG: "callers" } }
  const show = 'echo "$TOKEN $LANG $EXTRA" | sed s/^secret-//'
  const credential = () => readFileSync(join(home.path, "credentials/ci"), "utf8").trim().split(".")[2]

  const owners = { env: { LANG: "C", EXTRA: "secret-of-owner" } }
  await cli(
    "access",
    "profiles",
    "create",
    "ci",
    "--all",
    ...MAY_RUN,
    "--connection",
    "ci",
    "--authorization",
    "yolo",
    "--credential-store",
    owners,
  )
  const credentials = [credential()]
  const created = await cli("run", "keyed", show, "--json", asProfile)
  const own = created.lines[0].session_id
  expect((await home.wait(own)).final).toBe("of-connection C \n")
  const shared = (await cli("run", "keyed", "true", "--env", "TOKEN=secret-of-flag", "--json")).lines[0].session_id
  expect((await cli("resume", shared, show, asProfile)).stdout).toBe("of-flag  \n")
  expect((await cli("resume", shared, show, "--connection", "ci", asProfile)).code).toBe(4)

  await home.crashWithKeepers()
  await cli("access", "profiles", "rotate", "ci", "--credential-store", "--json")
  credentials.push(credential())
  home.write(join(home.root, "ci.env"), "TOKEN=secret-renewed")
  expect((await cli("resume", own, show, asProfile)).stdout).toBe("renewed C \n")
  const { runId } = (await cli("sessions", "message", shared, "--text", show, "--json", asProfile)).outcome
  expect((await home.ok("sessions", "queue", "list", shared)).items).toMatchObject([
    { heldReason: "environment_required" },
  ])
  await cli("sessions", "queue", "resume", shared, "--env", "TOKEN=secret-given-again")
  expect((await home.wait(runId)).final).toBe("given-again  \n")

  await cli("access", "profiles", "list", "--json")
  await cli("watch", "--from-start", "--no-follow", "--jsonl")
  await cli("doctor")
  await cli("host", "backup", join(home.path, "copy"))
  await cli("ps", "--profile", "other", "--profile-credential-file", join(home.path, "credentials/ci"))
  await home.crash()
  // The indexer outlives the host by a moment, and removes its journal as it goes.
  const files = new Map(
    readdirSync(home.path, { recursive: true })
      .filter(
        (name) => name !== "credentials/ci" && statSync(join(home.path, name), { throwIfNoEntry: false })?.isFile(),
      )
      .flatMap((name) =>
        Either.getOrElse(
          Either.try(() => [[name, readFileSync(join(home.path, name), "latin1")]]),
          () => [],
        ),
      ),
  )
  expect([...files.keys()]).toEqual(expect.arrayContaining(["log.db", "log.db-wal", "host.log", "copy"]))
  const secret = new RegExp(["secret-(of|renewed|given)", ...credentials].join("|"))
  expect([...files.keys()].filter((name) => secret.test(files.get(name)))).toEqual([])
  expect(outputs.filter((output) => secret.test(output))).toEqual([])
})
