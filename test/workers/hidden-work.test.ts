import { execFileSync } from "node:child_process"
import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { RepositoryHome } from "./repository.ts"

const changed = async (home, id) => (await home.ok("diff", id, "--stat")).files.map(({ path }) => path)
const clean = (home) => home.ok("clean", "--older-than", "0s", "--include-sessions", "--apply")
const INIT = "git submodule -q update --init"

const expectRefusal = async (home, id, path) => {
  const before = home.contents()
  expect((await home.json("merge", id)).error).toMatchObject({
    code: "merge_conflict",
    message: expect.stringContaining(`: ${path}.`),
  })
  expect(home.contents()).toEqual(before)
}

test.each([
  ["an edit in a submodule", `${INIT}; echo work > lib/conf`, "lib/"],
  ["a file in a submodule that is not checked out", "echo work > lib/new", "lib/"],
  ["a commit in a submodule", `${INIT}; git -C lib commit -q --allow-empty -m work; git add -f lib`, "lib"],
  ["the removal of a submodule", "rmdir lib", "lib"],
  ["a repository with no commit", "git init -q 'new*'; echo work > 'new*/x'", "new*/"],
])("diff names %s, merge refuses it, and clean keeps it", async (_, command, path) => {
  const home = new RepositoryHome()
  home.addSubmodule()
  const id = await home.inWorktree(`echo more >> b.txt; ${command}`)
  const { files, patch } = await home.ok("diff", id)
  const folder = path.replace("/", "")
  expect([files.map((file) => file.path), patch]).toEqual([["b.txt", path], expect.stringContaining(folder)])
  if (path !== folder) execFileSync("git", ["apply", "--check"], { cwd: home.work, input: patch })
  await expectRefusal(home, id, folder)
  expect((await clean(home)).removed.sessions).toBe(0)
})

test("an untouched submodule hinders nothing, and clean keeps one that has work after a merge", async () => {
  const home = new RepositoryHome()
  home.addSubmodule()
  home.git("init", "-q", "scratch")
  const untouched = await home.inWorktree(`${INIT}; echo more >> b.txt`)
  const edited = await home.inWorktree("true")
  const stashed = await home.inWorktree(`${INIT}; echo work > lib/conf; git -C lib stash; git submodule deinit lib`)
  for (const id of [untouched, edited, stashed]) await home.ok("merge", id)
  expect(home.read("b.txt")).toBe("bee\nmore\n")
  home.write(join(home.path, "worktrees", edited, "lib/new"), "work\n")
  const result = await clean(home)
  expect(result.removed.sessionIds).toEqual([untouched])
  expect(result.protected).toEqual(
    [stashed, edited].map((id) => ({ id, reason: expect.stringContaining("submodule") })),
  )
})

test.each(["--no-sparse-index", "--sparse-index"])(
  "a merge writes outside a sparse checkout (%s), and refuses to delete there",
  async (flag) => {
    const home = new RepositoryHome()
    for (const path of ["in/f", "out/g", "far/h"]) home.write(path, "1\n")
    home.git("add", ".")
    home.git("commit", "-m", "folders")
    home.git("sparse-checkout", "set", "--cone", flag, "in")
    const id = await home.inWorktree("git sparse-checkout add out; echo 2 > out/g; mkdir new; echo 3 > new/n")
    expect(await changed(home, id)).toEqual(["new/n", "out/g"])
    await home.ok("merge", id)
    expect([home.read("out/g"), home.read("new/n"), existsSync(join(home.work, "far"))]).toEqual(["2\n", "3\n", false])
    expect(home.git("status", "--porcelain")).toBe(" M out/g\n?? new/\n")

    await home.cli("resume", id, "git sparse-checkout add far; rm far/h; echo 4 > out/g", "--yolo")
    await expectRefusal(home, id, "far/h")
  },
)

test.each([
  "update-index --assume-unchanged a.txt",
  "update-index --skip-worktree a.txt",
  "config core.ignoreStat true",
])("edits on both sides count after git %s", async (hide) => {
  const home = new RepositoryHome()
  home.git(...hide.split(" "))
  const id = await home.inWorktree(`git ${hide}; printf 'ONE\\ntwo\\nthree\\nfour\\nfive\\n' > a.txt`)
  home.write("a.txt", "one\ntwo\nthree\nfour\nFIVE\n")
  expect((await clean(home)).protected).toEqual([{ id, reason: expect.stringContaining("uncommitted") }])
  expect(await changed(home, id)).toEqual(["a.txt"])
  await home.ok("merge", id)
  expect(home.read("a.txt")).toBe("ONE\ntwo\nthree\nfour\nFIVE\n")
  expect((await clean(home)).removed.sessionIds).toEqual([id])
})

test("later merges change and delete an ignored file that the first one brought", async () => {
  const home = new RepositoryHome()
  const id = await home.inWorktree("echo 1 | tee x.local y.local; git add -f x.local y.local")
  await home.ok("merge", id)
  await home.cli("resume", id, "echo 2 > x.local; rm y.local", "--yolo")
  await home.ok("merge", id)
  expect([home.read("x.local"), existsSync(join(home.work, "y.local"))]).toEqual(["2\n", false])

  home.write("x.local", "mine\n")
  await home.cli("resume", id, "echo 3 > x.local", "--yolo")
  await expectRefusal(home, id, "x.local")
})

test("the host's git has the user's settings but not a hook's repository, and a failure names the command", async () => {
  const home = new RepositoryHome()
  const ignored = home.write(join(home.root, "ignored"), ".env\n")
  const env = {
    GIT_CONFIG_GLOBAL: home.write(join(home.root, "settings"), `[core]\nexcludesFile = ${ignored}\n`),
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: "filter.broken.required",
    GIT_CONFIG_VALUE_0: "true",
    GIT_DIR: join(home.root, "nowhere"),
  }
  await home.ok("sessions", "list", { env })
  const id = await home.inWorktree("echo secret > .env; echo x > c.txt")
  expect(await changed(home, id)).toEqual(["c.txt"])

  home.write(".git/info/attributes", "c.txt filter=broken")
  expect((await home.json("diff", id)).error.message).toMatch(/^git add failed/)
})

test("clean removes a worktree where refs/heads is a file, as it is in a reftable repository", async () => {
  const home = new RepositoryHome()
  const id = await home.inWorktree("git checkout -q --detach")
  // Git makes real ones only from 2.45 on.
  rmSync(join(home.work, ".git/refs/heads"), { recursive: true })
  home.write(".git/refs/heads", "this repository uses the reftable format\n")
  expect((await clean(home)).removed).toMatchObject({ worktrees: 1, sessionIds: [id] })
})
