import { once } from "node:events"
import { readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs"
import { connect, createServer } from "node:net"
import { join } from "node:path"
import { expect, test } from "vitest"
import { ownerOf, servingHome } from "./profiles.ts"

const create = (name) => ["access", "profiles", "create", name, "--all", "--capability", "sessions:discover"]
const rotate = (name) => ["access", "profiles", "rotate", name]
const STORE = "--credential-store"

const stored = (home, name) => readFileSync(join(home.path, "credentials", name), "utf8").trim()
const works = async (home, credential) =>
  "outcome" in (await home.api("list", {}, { authorization: `Bearer ${credential}` }))
const pendingFiles = (home) =>
  readdirSync(join(home.path, "credentials"))
    .filter((name) => name.endsWith(".pending"))
    .map((name) => join(home.path, "credentials", name))

/** Runs a command with the host's socket behind a relay that loses the request or the reply, and may kill the client there. */
const interrupted = async (home, args, { loses, kills }) => {
  const [socket, real] = [join(home.path, "run/host.sock"), join(home.path, "run/real.sock")]
  renameSync(socket, real)
  const relay = createServer((client) => {
    const cut = () => (kills ? running.kill() : client.destroy())
    client.on("error", () => {})
    if (loses === "request") return client.once("data", cut)
    const host = connect(real).on("error", () => {})
    client.pipe(host).once("data", cut)
  })
  await once(relay.listen(socket), "listening")
  const running = home.start("--json", ...args)
  await running.done
  await once(relay.close(), "close")
  renameSync(real, socket)
  return running
}

const countOf = async (home, type) =>
  (await ownerOf(home).attempt("watch", { afterSequence: 0, follow: false, types: [type] })).events.length

test("a create and a rotate whose replies are cut off report the key and the file, and settle under that key", async () => {
  const home = await servingHome()
  for (const [command, type] of [
    [create("ci"), "profile.created"],
    [rotate("ci"), "profile.rotated"],
  ]) {
    const { code, error, stderr } = await interrupted(home, [...command, STORE], { loses: "reply" })
    const [file] = pendingFiles(home)
    const { credential } = JSON.parse(readFileSync(file, "utf8"))
    expect([code, error.message, statSync(file).mode & 0o777]).toEqual([8, expect.stringContaining(file), 0o600])
    expect(stderr).not.toContain(credential)
    const key = ["--idempotency-key", /--idempotency-key (\S+)/.exec(error.message)[1]]

    const other = await home.json(...create("ci"), "--agent", "another", STORE, ...key)
    expect([other.error.code, pendingFiles(home)]).toEqual(["idempotency_key_reused", [file]])
    // The second time there is no pending file, and the working credential must stay.
    for (const _ of ["settles", "repeats"]) {
      expect((await home.json(...command, STORE, ...key)).response.replayed).toBe(true)
      expect([stored(home, "ci"), pendingFiles(home)]).toEqual([credential, []])
    }
    expect([await works(home, credential), await countOf(home, type)]).toEqual([true, 1])
  }
})

test("a client that is killed at any step settles on retry with a working credential", async () => {
  const home = await servingHome()
  const steps = {
    asking: (args) => interrupted(home, args, { loses: "request", kills: true }),
    hearing: (args) => interrupted(home, args, { loses: "reply", kills: true }),
    // It has installed the credential, and has not yet removed the pending file.
    tidying: async (args) => {
      await steps.hearing(args)
      const [file] = pendingFiles(home)
      writeFileSync(join(home.path, "credentials/tidying"), JSON.parse(readFileSync(file, "utf8")).credential)
    },
  }
  for (const [name, die] of Object.entries(steps)) {
    for (const command of [create(name), rotate(name)]) {
      // A create settles even without a key, where a rotate would be a new rotation.
      const isKeyless = name === "hearing" && command.includes("create")
      const args = [...command, STORE, ...(isKeyless ? [] : ["--idempotency-key", `${command[2]}-${name}`])]
      await die(args)
      await home.ok(...args)
      expect([await works(home, stored(home, name)), pendingFiles(home)], name).toEqual([true, []])
    }
  }
  expect([await countOf(home, "profile.created"), await countOf(home, "profile.rotated")]).toEqual([3, 3])
})

test("a new rotation ends the credential in use, whatever an old attempt left behind", async () => {
  const home = await servingHome()
  const leftovers = {
    installed: (pending) => writeFileSync(join(home.path, "credentials/installed"), pending.credential),
    overtaken: () => home.ok(...rotate("overtaken"), STORE, "--idempotency-key", "later"),
  }
  for (const [name, leave] of Object.entries(leftovers)) {
    await home.ok(...create(name), STORE)
    await interrupted(home, [...rotate(name), STORE], { loses: "reply", kills: true })
    await leave(
      JSON.parse(
        readFileSync(
          pendingFiles(home).find((file) => file.includes(name)),
          "utf8",
        ),
      ),
    )
    const inUse = stored(home, name)
    await home.ok(...rotate(name), STORE)
    expect.soft([await works(home, inUse), await works(home, stored(home, name))], name).toEqual([false, true])
  }
})

test("a credential file is private, survives an editor, and replaces nothing else", async () => {
  const home = await servingHome()
  const notes = home.write("notes", "my notes")
  expect((await home.json(...create("ci"), "--credential-file", notes)).error.code).toBe("destination_exists")
  const { credentialFile } = await home.ok(...create("ci"), "--credential-file", "key")
  expect(statSync(credentialFile).mode & 0o777).toBe(0o600)
  expect((await home.json(...create("ci"), "--credential-file", "key")).error.code).toBe("profile_exists")
  expect([readdirSync(home.work), readFileSync(notes, "utf8")]).toEqual([["key", "notes"], "my notes"])

  home.write("saved", Buffer.from(`\ufeff${readFileSync(credentialFile, "utf8").trim()}\r\n`, "utf16le"))
  await home.ok("sessions", "list", "--profile", "ci", "--profile-credential-file", "saved")
  await home.ok("access", "profiles", "revoke", "ci")
  expect((await home.json(...rotate("ci"), "--credential-file", "key")).error.code).toBe("profile_revoked")
})
