import { execFileSync } from "node:child_process"
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { eventually, isAlive } from "../support/processes.ts"
import { RepositoryHome } from "./repository.ts"

const home = RepositoryHome.shared()
const merge = (sessionId) => home.call("merge", { sessionId })
const worktrees = () => readdirSync(home.folder(join(home.path, "worktrees")))

const changes = `sed -i.bak s/one/ONE/ a.txt; rm a.txt.bak; git commit -qam edit
git rm -q b.txt; printf 'caf\\351\\n' > 'new "file".txt'; printf '\\0\\1' > tool; chmod +x tool; echo x > skip.local`

test("diff and merge cover committed, uncommitted and untracked changes, beside the checkout's own", async () => {
  for (const hook of ["post-checkout", "reference-transaction"])
    chmodSync(
      home.write(`.git/hooks/${hook}`, `#!/bin/sh\n[ -n "$DROVER_AGENT_RUN" ] || touch ${home.root}/hooked`),
      0o755,
    )
  const id = await home.inWorktree(changes)
  const { workspace } = await home.ok("sessions", "read", id)
  expect(workspace).toEqual({
    path: join(home.path, "worktrees", id),
    branch: `drover/${id}`,
    baseCommit: home.git("rev-parse", "HEAD").trim(),
  })
  for (const cwd of [home.work, workspace.path])
    expect((await home.ok("sessions", "list", { cwd })).sessions).toHaveLength(1)

  expect((await home.ok("diff", id, "--stat")).files).toEqual([
    { path: "a.txt", added: 1, removed: 1 },
    { path: "b.txt", added: 0, removed: 1 },
    { path: 'new "file".txt', added: 1, removed: 0 },
    { path: "tool", added: null, removed: null },
  ])
  const patch = Buffer.from((await home.ok("diff", id)).patch_base64, "base64")
  execFileSync("git", ["apply", "--check"], { cwd: home.work, input: patch })

  home.write("a.txt", "one\ntwo\nthree\nfour\nFIVE\n")
  const index = home.contents()[".git/index"]
  expect(await home.ok("merge", id)).toMatchObject({ into: home.work, merged_files: 4 })
  expect(home.read("a.txt")).toBe("ONE\ntwo\nthree\nfour\nFIVE\n")
  expect(Object.keys(home.contents()).sort()).toEqual([".git/index", ".gitignore", "a.txt", 'new "file".txt', "tool"])
  expect(statSync(join(home.work, "tool")).mode & 0o100).toBe(0o100)
  expect(home.contents()[".git/index"]).toBe(index)

  await home.again(id, "sed -i.bak s/ONE/uno/ a.txt; rm a.txt.bak tool")
  expect((await merge(id)).mergedFiles).toBe(2)
  expect(home.read("a.txt")).toBe("uno\ntwo\nthree\nfour\nFIVE\n")
  expect((await merge(id)).mergedFiles).toBe(0)
  expect(existsSync(join(home.root, "hooked"))).toBe(false)
})

test.each([
  ["both sides changed a line", "echo theirs > a.txt", (home) => home.write("a.txt", "ours\n"), "a.txt"],
  ["both sides added a file", "echo theirs > c.txt", (home) => home.write("c.txt", "ours\n"), "c.txt"],
  [
    "an ignored file is in the way",
    "echo theirs > my.local; git add -f my.local",
    (home) => home.write("my.local", "ours\n"),
    "my.local",
  ],
  ["the worktree holds a repository", "git clone -q . inner", () => {}, "inner"],
])("a merge where %s leaves the index and the files byte for byte", async (_, command, meanwhile, named) => {
  const id = await home.worked(`echo fine > harmless.txt; ${command}`)
  meanwhile(home)
  home.write("b.txt", "staged\n")
  home.git("add", "b.txt")
  const head = async () => (await home.call("host-status")).headSequence
  const before = [home.contents(), await head()]
  expect(await home.json("merge", id)).toMatchObject({
    code: 6,
    error: { code: "merge_conflict", message: expect.stringContaining(named) },
  })
  expect([home.contents(), await head()]).toEqual(before)
})

test("diff works in a shared checkout, and from a subfolder a worktree begins in that subfolder, at --base-ref", async () => {
  home.git("tag", "old")
  home.write("lib/c.txt", "sea\n")
  home.git("add", ".")
  home.git("commit", "-m", "second")
  const shared = await home.finished("shell", "echo more >> b.txt")
  expect((await home.cli("diff", shared)).stdout).toContain("\n bee\n+more\n")
  expect((await home.api("merge", { sessionId: shared })).error.code).toBe("no_worktree")

  const id = await home.inWorktree("pwd; ls", "--dir", "lib", "--base-ref", "old")
  expect((await home.wait(id)).final).toBe(`${join(home.path, "worktrees", id, "lib")}\n`)
})

test("what keeps a worktree from being made is named, and nothing is left", async () => {
  const [plain, before] = [home.folder("plain"), worktrees()]
  const create = (folder, ...flags) =>
    home.json("sessions", "create", folder, "--agent", "shell", "--workspace", "new-worktree", ...flags)
  expect((await create(plain)).error.code).toBe("not_a_repository")
  execFileSync("git", ["init", "--quiet"], { cwd: plain })
  expect((await create(plain)).error.code).toBe("no_commit")
  expect(await create(".", "--base-ref", "nowhere")).toMatchObject({ code: 5, error: { code: "ref_not_found" } })
  expect(await create(".", "--base-ref", "--orphan")).toMatchObject({
    code: 2,
    error: { message: expect.stringContaining("looks like an option") },
  })
  expect((await home.ok("sessions", "list")).sessions).toEqual([])

  home.write(".git/info/attributes", "* filter=broken")
  home.git("config", "filter.broken.smudge", "false")
  home.git("config", "filter.broken.required", "true")
  expect((await create(".")).error).toMatchObject({ code: "git_failed", message: expect.stringContaining("smudge") })
  expect([home.git("branch", "--list", "drover/*"), worktrees()]).toEqual(["", before])
})

/** Makes the first checkout of b.txt hang, and gives a wait for the process that hangs. */
const stall = () => {
  const stalled = join(home.work, "stalled.local")
  home.write(".git/info/attributes", "b.txt filter=slow")
  home.git("config", "filter.slow.smudge", `if [ ! -e ${stalled} ]; then echo $$ > ${stalled}; sleep 300; fi; cat`)
  return () => eventually(() => existsSync(stalled) && Number(readFileSync(stalled, "utf8")))
}

test("a git that hangs holds up neither another repository nor a forced stop, and the next host does its work", async () => {
  const [stalled, before] = [stall(), worktrees()]
  const running = home.start("run", "shell", "true", "--workspace", "new-worktree", "--json")
  const filter = await stalled()
  const [id] = worktrees().filter((name) => !before.includes(name))
  home.newRepository()
  expect((await merge(await home.worked("echo x > c.txt"))).mergedFiles).toBe(1)
  await home.ok("host", "stop", "--force")
  expect(isAlive(filter)).toBe(false)
  await running.done
  await home.event(id, "worktree.created")
  expect(readFileSync(join(home.path, "worktrees", id, "b.txt"), "utf8")).toBe("bee\n")
})

test("a crash while a worktree is made leaves one whole worktree, and no git process", async () => {
  const [stalled, before] = [stall(), worktrees()]
  const creating = home.start("sessions", "create", ".", "--agent", "shell", "--workspace", "new-worktree", "--json")
  const filter = await stalled()
  await home.crash()

  const { response, outcome } = await creating.done
  expect(response.replayed).toBe(true)
  expect(isAlive(filter)).toBe(false)
  expect(worktrees()).toEqual([...before, outcome.sessionId].sort())
  expect(home.git("branch", "--list", "drover/*", "--format=%(refname:short)")).toBe(`drover/${outcome.sessionId}\n`)
  expect((await home.cli("resume", outcome.sessionId, "git status --porcelain; cat b.txt", "--yolo")).stdout).toBe(
    "bee\n",
  )
})
