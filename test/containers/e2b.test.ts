import { createHash } from "node:crypto"
import { chmodSync, existsSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { program } from "../support/build-programs.ts"
import { eventually } from "../support/processes.ts"
import { commitAll, containedHome } from "./harness.ts"

const read = (...path) => readFileSync(join(...path), "utf8")
const notes = async (home, id) => (await home.transcript(id)).flatMap(([kind, text]) => (kind === "system" ? text : []))

test("files travel both ways with their modes and links, apart from git's own and those it ignores", async () => {
  const { home, run, send, inWork } = await containedHome("e2b")
  const odd = "@odd name\n'é'"
  for (const name of ["keep", "old/gone", "becomes-folder", odd]) home.write(name, "1\n")
  home.write(".gitignore", ".env\nbuild/\n")
  commitAll(home)
  home.write(".env", "SECRET=1\n")
  const edits = `ls -A | grep -c -x .env; git status --short; echo 2 | tee -a @odd* >/dev/null; rm -r old becomes-folder
    mkdir becomes-folder build; echo 3 | tee becomes-folder/run build/out >/dev/null; chmod +x becomes-folder/run
    ln -s ../outside link; echo x >.git/hooks/pre-commit`
  const { session_id: id, final } = await run(edits)
  expect(final).toBe("0\n")
  expect(readdirSync(home.work).sort()).toEqual([".env", ".git", ".gitignore", odd, "becomes-folder", "keep", "link"])
  expect([read(home.work, odd), readlinkSync(inWork("link"))]).toEqual(["1\n2\n", "../outside"])
  expect(statSync(inWork("becomes-folder/run")).mode & 0o100).toBe(0o100)
  expect(existsSync(inWork(".git/hooks/pre-commit"))).toBe(false)

  rmSync(inWork("keep"))
  chmodSync(home.write("new", "#!/bin/sh\necho from here\n"), 0o755)
  expect((await send(id, "./new; cat build/out; ls keep 2>/dev/null; true")).final).toBe("from here\n3\n")
})

test("an edit made here during a run is never overwritten, and the sandbox's version is kept aside", async () => {
  const { home, send, inWork } = await containedHome("e2b")
  for (const name of ["both", "removed-there", "only-there"]) home.write(name, "first\n")
  const id = await home.launch(
    "boxed",
    "echo ready; read _; echo theirs | tee both only-there new >/dev/null; rm removed-there",
  )
  await home.event(id, "output.text")
  for (const name of ["both", "removed-there", "new"]) home.write(name, "ours\n")
  await home.ok("send", id, "--steer", "on")
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: "ready\n" })
  expect(["both", "removed-there", "new", "only-there"].map((name) => read(inWork(name)))).toEqual([
    "ours\n",
    "ours\n",
    "ours\n",
    "theirs\n",
  ])
  const [note] = await notes(home, id)
  expect(note.split("\n").slice(1).sort()).toEqual(["both", "new", "removed-there"].map(inWork))
  expect(read(/under (\S+),/.exec(note)[1], inWork("both"))).toBe("theirs\n")
  expect((await send(id, "cat both removed-there new")).final).toBe("ours\nours\nours\n")
})

test("a dropped stream loses and repeats nothing, and rate limits only delay", async () => {
  const { home, service } = await containedHome("e2b")
  service.limit(/^POST \/v2\/sandboxes$/, 2)
  service.limit(/Start$/, 1)
  const count = "echo ready; read _; for n in $(seq 60); do echo é$n; sleep 0.05; done"
  const id = await home.launch("boxed", count)
  await home.event(id, "output.text")
  service.limit(/SendInput$/, 2)
  service.dropStreams()
  await home.ok("send", id, "--steer", "on")
  await home.event(id, "output.text", ({ data }) => data.text.includes("é"))
  service.dropStreams()
  const lines = Array.from({ length: 60 }, (_, index) => `é${index + 1}\n`)
  expect(await home.wait(id)).toMatchObject({ state: "completed", final: lines.join("") })
  expect(service.limitsLeft).toBe(0)
})

test("a file larger than one stream comes back whole", async () => {
  const { run, inWork } = await containedHome("e2b")
  const { final } = await run("head -c 20000000 /dev/urandom >large; sha256sum <large")
  expect(final).toContain(
    createHash("sha256")
      .update(readFileSync(inWork("large")))
      .digest("hex"),
  )
})

test("a sandbox is kept alive in a run, paused when idle, and resumed, and the key never enters it", async () => {
  const { home, service, send } = await containedHome("e2b", {
    config: { warmAgentSeconds: 0.5 },
    keys: { network: "none" },
  })
  const { E2B_API_KEY } = service.variables
  delete home.env.E2B_API_KEY
  const flags = ["--env", `E2B_API_KEY=${E2B_API_KEY}`]
  const id = await home.launch("boxed", "echo kept >/tmp/note; echo ready; read _", ...flags)
  await home.event(id, "output.text")
  await eventually(() => service.requests.some(({ route }) => route.endsWith("/timeout")))
  await home.ok("send", id, "--steer", "on")
  await eventually(() => service.only.state === "paused")
  expect((await send(id, "cat /tmp/note", ...flags)).final).toBe("kept\n")
  expect(service.requests[0].body).toMatchObject({
    allow_internet_access: false,
    autoPause: true,
    metadata: { "drover.session": id },
  })
  const inputs = service.requests.map(({ body }) => Buffer.from(body?.input?.stdin ?? "", "base64"))
  expect(inputs.join()).toContain("cat /tmp/note")
  expect(inputs.join() + JSON.stringify(service.requests)).not.toContain(E2B_API_KEY)
})

test("a sandbox that expires fails its run; a shell goes on in a new one, and a conversation does not", async () => {
  const { home, service, keys, send, inWork } = await containedHome("e2b")
  home.write("mine", "here\n")
  const id = await home.launch("boxed", "echo ready; read _")
  await home.event(id, "output.text")
  await service.expire(service.only.sandboxID)
  expect((await home.wait(id)).error).toMatchObject({
    code: "runtime_unavailable",
    message: expect.stringMatching(/expired.*E2B plan/),
  })
  expect((await send(id, "cat mine")).final).toBe("here\n")
  expect(await notes(home, id)).toContainEqual(expect.stringContaining("has expired. A new one"))
  expect(read(inWork("mine"))).toBe("here\n")

  home.define("puppet", { runner: "acp", command: [process.execPath, program("puppet"), "/drover/home"], ...keys })
  const talk = await home.launch("puppet", "hello")
  expect((await home.wait(talk)).final).toBe("echo: hello")
  await home.ok("host", "stop")
  for (const sandboxID of [...service.sandboxes.keys()]) await service.expire(sandboxID)
  expect((await send(talk, "more")).error.code).toBe("not_resumable")
})

test("a sandbox that expires while its agent is warm does not strand the session", async () => {
  const { service, run, send } = await containedHome("e2b")
  const { session_id: id } = await run("true")
  await service.expire(service.only.sandboxID)
  await send(id, "true")
  expect((await send(id, "echo back")).final).toBe("back\n")
})

test("clean leaves a paused sandbox to its session, and removes it with the session", async () => {
  const { home, service, run } = await containedHome("e2b")
  const { session_id: id } = await run("true")
  await home.ok("host", "stop")
  expect((await home.ok("clean", "--older-than", "0s", "--apply")).removed).toMatchObject({ sessions: 0, sandboxes: 0 })
  expect(service.only.state).toBe("paused")
  const foreign = service.add({})
  expect((await home.ok("clean", "--session", id, "--apply")).removed).toMatchObject({ sessions: 1, sandboxes: 1 })
  expect(service.only).toBe(foreign)
})
