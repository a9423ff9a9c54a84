import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { chownSync, cpSync, existsSync, mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { expect, inject, onTestFinished, test } from "vitest"
import { program } from "../support/build-programs.ts"
import { script, TestHome } from "../support/home.ts"
import { eventually, isAlive } from "../support/processes.ts"
import { commitAll, containedHome, containersOf, git, podman, processesWith } from "./harness.ts"
import { BARE_IMAGE } from "./podman.ts"

const { bare } = inject("engines")

/** An engine command that notes each call's first word, and the caller's DOCKER_HOST. */
const notingEngine = (home, name = "engine") => {
  const [file, notes] = [join(home.folder("bin"), name), join(home.root, "calls")]
  home.write(notes, "")
  home.write(file, `#!/bin/sh\necho "$1 $DOCKER_HOST" >>${notes}\nexec ${bare} "$@"\n`)
  execFileSync("chmod", ["+x", file])
  return {
    file,
    calls: () =>
      readFileSync(notes, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((call) => call.trim()),
  }
}

test("a Worker stays in a container, with the variables that its parent was given", async () => {
  const { home } = await containedHome("busybox")
  const parent = await home.launch("boxed", "sleep 1000", "--env", "NAMED=yes", { env: { INHERITED: "no" } })
  const spawn = ["sessions", "spawn", parent, "--expected-run", parent, "--text", "echo $NAMED$INHERITED $HOME"]
  expect((await home.wait((await home.ok(...spawn)).sessionId)).final).toBe("yes /drover/home\n")
})

test("a warm turn does not call the engine, and a stop removes the container", async () => {
  const { home, run, send, inWork } = await containedHome("busybox")
  const engine = notingEngine(home)
  home.configure({ containerEngine: [engine.file] })
  const { session_id: id, final: hostname } = await run("hostname; touch made")
  for (const unrelated of ["a", "b", "c"])
    expect((await send(id, "hostname", { env: { UNRELATED: unrelated } })).final).toBe(hostname)
  expect(engine.calls().filter((call) => call !== "info")).toEqual(["run", "exec"])
  expect(statSync(inWork("made")).uid).toBe(process.getuid())
  expect(await containersOf(id)).toHaveLength(1)
  await home.ok("host", "stop")
  expect(await containersOf(id)).toEqual([])
})

test("after its keeper died the next host removes the container through the caller's engine, and no other home calls it", async () => {
  const { home } = await containedHome("busybox")
  const engine = notingEngine(home, "podman")
  const address = `unix://${home.root}/unused.sock`
  home.configure({})
  // Only the tests' own engine is on this PATH.
  const env = { PATH: home.folder("bin"), DOCKER_HOST: address }
  await home.wait(await home.launch("shell", "true", "--yolo", { env }))
  await home.crashWithKeepers()
  await home.cli("host", "start", { env })
  expect([(await home.ok("clean", { env })).eligible.containers, engine.calls()]).toEqual([0, []])

  const { session_id: id } = await home.ok("run", "boxed", "echo up; sleep 1000", "--detach", { env })
  await home.event(id, "output.text")
  const copy = new TestHome()
  cpSync(join(home.path, "runtimes"), join(copy.path, "runtimes"), { recursive: true })
  await copy.ok("host", "start")
  await home.crashWithKeepers()
  await eventually(async () => (await podman("ps", "--quiet", `--filter=label=drover.session=${id}`)) === "")
  expect(await containersOf(id)).toHaveLength(1)
  expect((await home.wait(id)).error.code).toBe("host_lost")
  expect(await containersOf(id)).toEqual([])
  expect(engine.calls().filter((call) => call.startsWith("rm"))).toEqual([`rm ${address}`])
})

test("a container that is removed from outside fails its run, and the session goes on in another", async () => {
  const { home, send } = await containedHome("busybox")
  const id = await home.launch("boxed", "echo up; sleep 1000")
  await home.event(id, "output.text")
  await podman("rm", "--force", ...(await containersOf(id)))
  expect((await home.wait(id)).state).toBe("failed")
  expect((await send(id, "echo back")).final).toBe("back\n")
})

test("clean takes this home's labelled containers that are not in use, and no others", async () => {
  const [{ home, run }, other] = [await containedHome("busybox"), await containedHome("busybox")]
  const [{ session_id: id }, { session_id: otherId }] = [await run("true"), await other.run("true")]
  const [name] = await containersOf(id)
  const label = await podman("inspect", '--format={{index .Config.Labels "drover.home"}}', name)
  const [stray, unlabelled] = [`drover-dr_gone-${process.pid}`, `drover-dr_foreign-${process.pid}`]
  await podman("create", `--name=${stray}`, `--label=drover.home=${label}`, BARE_IMAGE, "true")
  await podman("create", `--name=${unlabelled}`, BARE_IMAGE, "true")

  expect((await home.ok("clean")).eligible.containers).toBe(1)
  expect((await home.ok("clean", "--apply")).removed.containers).toBe(1)
  const names = (await podman("ps", "--all", "--format={{.Names}}")).split("\n")
  expect([stray, unlabelled, name, ...(await containersOf(otherId))].map((one) => names.includes(one))).toEqual([
    false,
    true,
    true,
    true,
  ])
})

test("a missing engine or image fails the run with the fix, nothing runs locally, and doctor says the same", async () => {
  const { home, run, inWork } = await containedHome("busybox", { keys: { image: "absent-image" } })
  const examine = async () => (await home.json("doctor")).outcome.checks.filter(({ name }) => name === "runtimes")
  const failsWith = async (text) => {
    const message = expect.stringContaining(text)
    expect((await run("touch ran")).error).toEqual({ code: "runtime_unavailable", message })
    expect(await examine()).toEqual([{ name: "runtimes", status: "problem", message }])
  }
  await failsWith(`The image absent-image is missing. Build it, or fetch it with: ${bare} pull absent-image`)
  home.configure({ containerEngine: ["/bin/false"] })
  await failsWith("Start the container engine")
  home.configure({ containerEngine: [join(home.root, "nothing")] })
  await failsWith("correct containerEngine")
  expect(existsSync(inWork("ran"))).toBe(false)

  home.configure({ containerEngine: [bare] })
  home.define("boxed", { runner: "shell", runtime: "docker" })
  expect(await examine()).toMatchObject([{ status: "ok" }])
})

test("the definition's network and limits reach the container", async () => {
  const { home, run } = await containedHome("busybox", { keys: { network: "none", memory: "64m", cpus: 0.5 } })
  const { session_id: id, final } = await run("ls /sys/class/net; grep -e CapEff -e NoNewPrivs /proc/self/status")
  expect(final).toBe("lo\nCapEff:\t0000000000000000\nNoNewPrivs:\t1\n")
  const [{ HostConfig }] = JSON.parse(await podman("inspect", ...(await containersOf(id))))
  expect(HostConfig).toMatchObject({ NetworkMode: "none", Memory: 64 * 2 ** 20, NanoCpus: 5e8 })
  expect((await home.json("run", "boxed", "true", "--runtime", "local")).error.message).toContain(
    'cannot keep to "image"',
  )
})

test("a Worker of another agent has no network where its parent has none", async () => {
  const { home, keys } = await containedHome("busybox", { keys: { network: "none" } })
  home.define("other", { runner: "shell", authorization: "yolo", image: keys.image })
  const parent = await home.launch("boxed", "sleep 1000")
  const spawned = ["--expected-run", parent, "--agent", "other", "--text", "ls /sys/class/net"]
  const outcome = await home.ok("sessions", "spawn", parent, ...spawned)
  expect((await home.wait(outcome.sessionId)).final).toBe("lo\n")
})

const succeeding = (...commands) =>
  commands.map((command) => `(${command}) 2>/dev/null && echo '${command}'`).join("\n")

test("git works, and the repository's hooks and config cannot be changed or swapped", async () => {
  const { home, run, inWork } = await containedHome("docker")
  home.write("tools/hooks/pre-push", "")
  commitAll(home)
  git(home, "config", "core.hooksPath", "tools/hooks")
  const attempts = [
    "touch .git/hooks/pre-commit",
    "git config core.pager x",
    "mv .git moved",
    "touch tools/hooks/x",
    "mv tools moved",
  ]
  const commit = "echo a >a && git add a && git -c user.name=A -c user.email=a@example.com commit -qm Inside"
  const { final } = await run(`${succeeding(...attempts, commit)}\necho elsewhere >.git/commondir`)
  expect(final).toBe(`${commit}\n`)
  expect(existsSync(inWork(".git/commondir"))).toBe(false)
  expect(git(home, "log", "-1", "--format=%s")).toBe("Inside")
})

test("hooks and config that git's config names are read-only, even if they do not exist yet", async () => {
  const { home, run, inWork } = await containedHome("busybox")
  home.write(join(home.env.HOME, ".gitconfig"), "[core]\nhooksPath = .githooks\n")
  home.write("team.conf", "[include]\npath = more/own.conf\npath = ../outside.conf\n")
  home.write("release.conf", "[core]\nhooksPath = release-hooks\n")
  commitAll(home)
  git(home, "config", "include.path", "../team.conf")
  git(home, "config", "includeIf.onbranch:release.path", "../release.conf")
  const attempts = [
    ...[".githooks", "release-hooks"].map((folder) => `mkdir -p ${folder} && touch ${folder}/pre-commit`),
    ...["team.conf", "release.conf", "more/own.conf"].map((file) => `mkdir -p more && echo >>${file}`),
  ]
  expect((await run(succeeding(...attempts, "touch more/other"))).final).toBe("touch more/other\n")
  expect(existsSync(inWork("../outside.conf"))).toBe(false)
})

test("a worktree under the home can commit, and sees neither the home nor the main checkout", async () => {
  const { home, run } = await containedHome("docker")
  home.write("a", "")
  commitAll(home)
  const [tree, sibling] = ["one", "two"].map((name) => join(home.path, "worktrees", name))
  for (const path of [tree, sibling]) git(home, "worktree", "add", "-q", path)
  const common = join(home.work, ".git")
  const commit = "echo b >>b && git add b && git -c user.name=A -c user.email=a@example.com commit -qm Inside"
  const attempts = [
    `touch ${common}/hooks/x`,
    "git config core.pager x",
    "echo x >.git",
    `echo x >${common}/worktrees/one/commondir`,
    `ls ${home.path}/log.db`,
    `ls ${sibling}`,
  ]
  const tries = `git worktree prune 2>/dev/null\n${succeeding(...attempts, commit)}`
  expect((await run(`${tries}\n${succeeding(`ls ${home.work}/a`)}; true`, "--dir", tree)).final).toBe(`${commit}\n`)
  expect(git(home, "log", "-1", "--format=%s", "one")).toBe("Inside")
  expect(git(home, "worktree", "list")).toContain(sibling)
  expect((await run(tries, "--dir", tree, "--bind", `all=${home.root}`)).final).toBe(`${commit}\n`)
})

test("a new worktree has git even from a subfolder, and its work can be merged", async () => {
  const { home, run, inWork } = await containedHome("docker")
  home.write("sub/a", "")
  commitAll(home)
  const { session_id: id, final } = await run(
    "echo b >b; git status --short",
    "--dir",
    inWork("sub"),
    "--workspace",
    "new-worktree",
  )
  expect(final).toBe("?? b\n")
  await home.ok("merge", id)
  expect(readFileSync(inWork("sub/b"), "utf8")).toBe("b\n")
})

test("a .git file or a link in the workspace does not bring another folder into the container", async () => {
  const { home, run } = await containedHome("busybox")
  const elsewhere = home.folder("elsewhere")
  git(home, "init", "-q", elsewhere)
  git(home, "-C", elsewhere, "commit", "-q", "--allow-empty", "-m", "First")
  git(home, "-C", elsewhere, "worktree", "add", "-q", join(home.root, "tree"))
  home.write(".git", `gitdir: ${elsewhere}/.git/worktrees/tree\n`)
  const linked = home.folder("linked")
  mkdirSync(join(linked, ".git"))
  symlinkSync(elsewhere, join(linked, ".git/hooks"))
  expect((await run(`ls ${elsewhere} 2>/dev/null || echo unseen`, "--bind", `linked=${linked}`)).final).toBe("unseen\n")
})

test("hostDocker needs the owner's flag for every run, warm or not", async () => {
  const { home, run, send } = await containedHome("busybox", { keys: { hostDocker: true } })
  const server = createServer()
  await once(server.listen(join(home.root, "own.sock")), "listening")
  onTestFinished(() => server.close())
  home.env.DOCKER_HOST = `unix://${server.address()}`
  chownSync(server.address(), process.getuid(), 1234)
  const refusal = { code: "environment_required", message: expect.stringContaining("--allow-host-docker") }
  const look = "stat -c %i /var/run/docker.sock"
  expect((await home.json("run", "boxed", look)).error).toMatchObject(refusal)
  const { session_id: id, final } = await run(look, "--allow-host-docker")
  expect(final).toBe(`${statSync(server.address()).ino}\n`)
  expect(await podman("inspect", "--format={{.HostConfig.GroupAdd}}", ...(await containersOf(id)))).toBe("[1234 0]")
  expect((await home.json("send", id, look)).error).toMatchObject(refusal)
  expect((await send(id, look, "--allow-host-docker")).final).toBe(final)

  const capabilities = ["message", "read"].flatMap((name) => ["--capability", `sessions:${name}`])
  await home.ok(
    "access",
    "profiles",
    "create",
    "bot",
    ...capabilities,
    "--all",
    "--authorization",
    "yolo",
    "--credential-store",
  )
  const asBot = (...flags) => home.json("sessions", "message", id, "--text", look, "--profile", "bot", ...flags)
  expect((await asBot("--allow-host-docker")).error.code).toBe("owner_only")
  const { runId } = (await asBot()).outcome
  expect((await home.ok("sessions", "queue", "list", id)).items).toMatchObject([{ heldReason: "environment_required" }])
  await home.ok("sessions", "queue", "resume", id, "--allow-host-docker")
  expect((await home.wait(runId)).final).toBe(final)

  home.define("boxed", { runner: "shell", authorization: "yolo", runtime: "docker", image: BARE_IMAGE })
  expect((await run(look, "--allow-host-docker")).state).toBe("failed")
})

test("a cancel of an agent that cannot resume ends only what the turn started", async () => {
  const { home, keys, send } = await containedHome("docker")
  const command = [process.execPath, program("puppet"), home.work, "--no-resume"]
  home.define("puppet", { runner: "acp", command, ...keys })
  const id = await home.launch("puppet", script({ spawn: "echo up; exec sleep 987654" }, { gate: "never" }))
  await home.event(id, "output.text")
  const [stray] = await eventually(() => processesWith(" sleep 987654").length > 0 && processesWith(" sleep 987654"))
  await home.ok("kill", id)
  expect((await home.wait(id)).state).toBe("cancelled")
  expect(isAlive(stray)).toBe(false)
  expect(JSON.parse((await send(id, script({ tell: "history" }))).final)).toHaveLength(2)
})
