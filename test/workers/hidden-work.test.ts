import { execFileSync } from "node:child_process"
import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { RepositoryHome } from "./repository.ts"

const home = RepositoryHome.shared()
const changed = async (sessionId, where = home) =>
  (await where.call("diff", { sessionId, stat: true })).files.map(({ path }) => path)
const merge = (sessionId) => home.call("merge", { sessionId })
const clean = (sessionId) => home.call("clean", { sessionId, apply: true })
const INIT = "git submodule -q update --init"

const expectRefusal = async (id, path) => {
  const before = home.contents()
  expect((await home.api("merge", { sessionId: id })).error).toMatchObject({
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
  home.addSubmodule()
  const id = await home.worked(`echo more >> b.txt; ${command}`)
  const { files, patch } = await home.call("diff", { sessionId: id })
  const folder = path.replace("/", "")
  expect([files.map((file) => file.path), patch]).toEqual([["b.txt", path], expect.stringContaining(folder)])
  if (path !== folder) execFileSync("git", ["apply", "--check"], { cwd: home.work, input: patch })
  await expectRefusal(id, folder)
  expect((await clean(id)).removed.sessions).toBe(0)
})

test("an untouched submodule hinders nothing, and clean keeps one that has work after a merge", async () => {
  home.addSubmodule()
  home.git("init", "-q", "scratch")
  const untouched = await home.worked(`${INIT}; echo more >> b.txt`)
  const edited = await home.worked("true")
  const stashed = await home.worked(`${INIT}; echo work > lib/conf; git -C lib stash; git submodule deinit lib`)
  for (const id of [untouched, edited, stashed]) await merge(id)
  expect(home.read("b.txt")).toBe("bee\nmore\n")
  home.write(join(home.path, "worktrees", edited, "lib/new"), "work\n")
  expect((await clean(untouched)).removed.sessionIds).toEqual([untouched])
  for (const id of [stashed, edited])
    expect((await clean(id)).protected).toEqual([{ id, reason: expect.stringContaining("submodule") }])
})

/** Shell commands that make git touch a marker file if it filters a file of a repository, or misses an object there. */
const trap = (folder) => `(cd ${folder}; echo '* filter=x' > "$(git rev-parse --git-dir)/info/attributes"
  for key in filter.x.clean remote.origin.uploadpack; do git config $key 'touch ${home.work}.ran; false'; done
  git config remote.origin.promisor true; touch -t 203001010000 *)`
const hasRun = () => existsSync(`${home.work}.ran`)

test("no command from a nested repository's config is run, and its work is still seen", async () => {
  home.addSubmodule()
  const id = await home.worked(`${INIT}; git clone -q . n; git add n; git commit -qm n; ${trap("lib")}; ${trap("n")}`)
  expect(await changed(id)).toEqual(["n"])
  await expectRefusal(id, "n")
  expect((await clean(id)).protected).toEqual([{ id, reason: expect.stringContaining("unmerged") }])
  await home.again(id, `echo work > lib/conf; echo ${"1".repeat(40)} > n/.git/HEAD`)
  const { stdout } = await home.cli("diff", id, "--stat")
  expect(hasRun()).toBe(false)
  expect(stdout).toMatch(/repository +lib\/\nrepository +n\//)
})

test("nor is one run to merge two commits of a submodule, or from a repository that an agent began", async () => {
  home.addSubmodule()
  const id = await home.worked(`${INIT}; git -C lib commit -q --allow-empty -m theirs`)
  await home.worked(`git -C lib commit -q --allow-empty -m ours; ${trap("lib")}`, { workspace: undefined })
  await expectRefusal(id, "lib")
  const begin = `git init -q; echo 1 > f; git add f; ${trap(".")}`
  const beginIn = (folder) => home.worked(begin, { workspace: undefined, directory: home.folder(folder) })
  expect(await changed(await beginIn(`${home.work}-plain`))).toEqual(["f"])
  expect(await changed(await beginIn(join(home.work, "sub")))).toEqual(["sub/"])
  expect(hasRun()).toBe(false)
})

test("a snapshot follows a path that changes its kind, a conflict, and a name that is not UTF-8", async () => {
  for (const path of ["linked/f", "flat/f", "repo"]) home.write(path, "1\n")
  home.git("add", ".")
  home.git("commit", "-m", "more")
  const id = await home.worked(`echo 2 > a.txt; git stash -q; echo 3 > a.txt; git commit -qam 3; git stash pop
    rm -r linked flat repo b.txt; mkdir b.txt; echo 2 | tee flat b.txt/f later; git add -N later; ln -s b.txt linked
    git clone -q . repo; touch "$(printf 'z\\351')" || touch z\ufffd`)
  expect((await changed(id)).join(" ")).toBe("a.txt b.txt b.txt/f flat flat/f later linked linked/f repo z\ufffd repo/")
  await home.again(id, "echo work > git~1")
  await expect(changed(id)).rejects.toThrow("git~1")
})

test.each(["--no-sparse-index", "--sparse-index"])(
  "a merge writes outside a sparse checkout (%s), and refuses to delete there",
  async (flag) => {
    for (const path of ["in/f", "out/g", "far/h"]) home.write(path, "1\n")
    home.git("add", ".")
    home.git("commit", "-m", "folders")
    home.git("sparse-checkout", "set", "--cone", flag, "in")
    const id = await home.worked("git sparse-checkout add out; echo 2 > out/g; mkdir new; echo 3 > new/n")
    expect(await changed(id)).toEqual(["new/n", "out/g"])
    await merge(id)
    expect([home.read("out/g"), home.read("new/n"), existsSync(join(home.work, "far"))]).toEqual(["2\n", "3\n", false])
    // A plain status may save the index, and so drop the skip-worktree mark of the file that came.
    expect(home.git("--no-optional-locks", "status", "--porcelain")).toBe(" M out/g\n?? new/\n")

    await home.again(id, "git sparse-checkout add far; rm far/h; echo 4 > out/g")
    await expectRefusal(id, "far/h")
  },
)

test.each([
  "update-index --assume-unchanged a.txt",
  "update-index --skip-worktree a.txt",
  "config core.ignoreStat true",
])("edits on both sides count after git %s", async (hide) => {
  home.git(...hide.split(" "))
  const id = await home.worked(`git ${hide}; printf 'ONE\\ntwo\\nthree\\nfour\\nfive\\n' > a.txt`)
  home.write("a.txt", "one\ntwo\nthree\nfour\nFIVE\n")
  expect((await clean(id)).protected).toEqual([{ id, reason: expect.stringContaining("uncommitted") }])
  expect(await changed(id)).toEqual(["a.txt"])
  await merge(id)
  expect(home.read("a.txt")).toBe("ONE\ntwo\nthree\nfour\nFIVE\n")
  expect((await clean(id)).removed.sessionIds).toEqual([id])
})

test("later merges change and delete an ignored file that the first one brought", async () => {
  const id = await home.worked("echo 1 | tee x.local y.local; git add -f x.local y.local")
  await merge(id)
  await home.again(id, "echo 2 > x.local; rm y.local")
  await merge(id)
  expect([home.read("x.local"), existsSync(join(home.work, "y.local"))]).toEqual(["2\n", false])

  home.write("x.local", "mine\n")
  await home.again(id, "echo 3 > x.local")
  await expectRefusal(id, "x.local")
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
  const id = await home.worked("echo secret > .env; echo x > c.txt")
  expect(await changed(id, home)).toEqual(["c.txt"])

  home.write(".git/info/attributes", "c.txt filter=broken")
  expect((await home.api("diff", { sessionId: id })).error.message).toMatch(/^git update-index failed/)
})

test("clean removes a worktree where refs/heads is a file, as it is in a reftable repository", async () => {
  const id = await home.worked("git checkout -q --detach")
  // Git makes real ones only from 2.45 on.
  rmSync(join(home.work, ".git/refs/heads"), { recursive: true })
  home.write(".git/refs/heads", "this repository uses the reftable format\n")
  expect((await clean(id)).removed).toMatchObject({ worktrees: 1, sessionIds: [id] })
})
