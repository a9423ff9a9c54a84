import { existsSync, readdirSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { eventually } from "../support/processes.ts"
import { RepositoryHome } from "./repository.ts"

const home = RepositoryHome.shared()
const stateOf = (id) => {
  const git = (...args) => home.git("-C", home.worktreeOf(id), ...args)
  return [
    home.contents(home.worktreeOf(id)),
    git("status", "--porcelain", "--branch"),
    git("log", "--format=%H"),
    git("diff", "--cached"),
  ]
}
const collectGarbage = () => {
  home.git("reflog", "expire", "--expire=now", "--all")
  home.git("gc", "--quiet", "--prune=now")
}

const WORK = `echo committed > c.txt; git add c.txt; git commit -qm c; echo staged > a.txt; git add a.txt; echo edited > a.txt
  rm b.txt; echo forced > x.local; git add -f x.local; (umask 77; echo untracked > key)`

test.each([
  ["its branch", "true"],
  ["another branch", "git checkout -q -b topic"],
  ["no branch", "git checkout -q --detach"],
])("a discarded worktree on %s keeps its diff, and the next run gets it back as it was", async (_, move) => {
  const id = await home.worked(`${move}; ${WORK}`)
  const before = [stateOf(id), await home.ok("diff", id)]
  const transcript = await home.transcript(id)
  await home.ok("discard", id)
  await home.ok("discard", id)
  expect([existsSync(home.worktreeOf(id)), home.git("worktree", "list").includes(id)]).toEqual([false, false])
  home.git("branch", "--delete", "--force", `drover/${id}`)
  collectGarbage()
  expect([await home.ok("diff", id), await home.transcript(id)]).toEqual([before[1], transcript])

  expect((await home.cli("resume", id, "cat key", "--yolo")).stdout).toBe("untracked\n")
  expect([stateOf(id), await home.ok("diff", id)]).toEqual(before)
  expect(statSync(join(home.worktreeOf(id), "key")).mode & 0o777).toBe(0o600)
  expect(home.git("for-each-ref", "refs/drover")).toBe("")
})

test("a discarded worktree can be merged, and clean takes an unmerged one only by name, leaving its branch", async () => {
  const [merged, abandoned] = [await home.worked(WORK), await home.worked("git commit -q --allow-empty -m x; touch y")]
  for (const id of [merged, abandoned]) await home.ok("discard", id)
  await home.ok("merge", merged)
  expect([home.read("a.txt"), home.read("c.txt"), home.read("key")]).toEqual(["edited\n", "committed\n", "untracked\n"])

  const { protected: kept } = await home.ok("clean", "--older-than", "0s", "--include-sessions")
  expect(kept).toContainEqual({ id: abandoned, reason: expect.stringContaining("name it with --session") })
  expect((await home.cli("clean", "--session", abandoned)).stdout).toContain(
    `The unmerged changes of ${abandoned} go with it.`,
  )
  expect((await home.ok("clean", "--session", abandoned, "--apply")).removed.sessionIds).toEqual([abandoned])
  expect(home.git("for-each-ref", "--format=%(refname)", `refs/*/*/${abandoned}`)).toBe(
    `refs/heads/drover/${abandoned}\n`,
  )
})

test("what git cannot hold comes back too: filtered content, line endings, permissions and empty folders", async () => {
  home.git("config", "filter.strip.clean", "sed /^OUT/d")
  home.write(".gitattributes", "*.nb filter=strip\n*.txt text=auto\n")
  home.write("book.nb", "code\n")
  home.commit()
  const id = await home.worked(
    "echo OUT 0.9 >> book.nb; printf 'x\\r\\n' > c.txt; chmod 600 a.txt; chmod 640 c.txt; mkdir -p -m 700 empty/inner",
  )
  const look = "cat book.nb c.txt; stat -c '%n %a' * empty/*"
  const before = (await home.cli("resume", id, look, "--yolo")).stdout
  expect(before).toContain("OUT 0.9")
  await home.ok("discard", id)
  expect((await home.cli("resume", id, look, "--yolo")).stdout).toBe(before)

  home.git("worktree", "lock", home.worktreeOf(id))
  expect((await home.json("discard", id, "--force")).error.message).toContain("locked")
})

test("ignored files are work: clean and discard name them, and only --force deletes them", async () => {
  home.write(".gitignore", "results/\nnode_modules/\n")
  home.commit()
  const id = await home.worked(
    "mkdir results node_modules; echo 0.9 > results/scores.csv; cd node_modules; touch $(seq 9)",
  )
  const named = expect.stringContaining("ignored files: node_modules/ (9 files), results/scores.csv")
  expect((await home.ok("clean", "--session", id, "--apply")).protected).toEqual([{ id, reason: named }])
  expect((await home.ok("clean", "--worktrees", "--session", id, "--apply")).protected).toEqual([{ id, reason: named }])
  expect(await home.json("discard", id)).toMatchObject({ code: 6, error: { code: "unsaved_work", message: named } })
  expect(home.read(join(home.worktreeOf(id), "results/scores.csv"))).toBe("0.9\n")
  await home.ok("discard", id, "--force")
  expect(existsSync(home.worktreeOf(id))).toBe(false)
})

test("a worktree in use is not discarded, and a session that shares it gets it back too", async () => {
  const id = await home.worked("echo x > c.txt")
  const directory = home.worktreeOf(id)
  const sharer = await home.held("true", { directory })
  expect(await home.refusal("discard", id, "--force")).toEqual([6, "worktree_in_use"])
  await home.release(sharer)
  await home.idle(sharer)

  const brancher = await home.worked("echo y > d.txt", { directory })
  expect((await home.json("discard", id)).error.message).toContain(`drover discard ${brancher}`)
  await home.ok("merge", brancher)
  await home.ok("discard", brancher)
  await home.ok("discard", id)
  expect((await home.ok("clean", "--session", brancher)).eligible.sessionIds).toEqual([brancher])
  expect((await home.cli("resume", sharer, "cat c.txt d.txt")).stdout).toBe("x\ny\n")
  expect(await home.refusal("discard", sharer)).toEqual([6, "no_worktree"])
})

test("a worktree whose branch has moved on comes back at its own commit, and leaves the branch alone", async () => {
  const id = await home.worked("echo x > c.txt")
  await home.ok("discard", id)
  home.git("checkout", "-q", `drover/${id}`)
  home.commit("mine")
  await home.again(id, "test -e c.txt; ! git symbolic-ref -q HEAD")
  expect(home.git("log", "-1", "--format=%s", `drover/${id}`)).toBe("mine\n")
})

test("a worktree that was deleted by hand goes on from its last commit", async () => {
  const id = await home.worked("echo x > c.txt; git add .; git commit -qm c")
  rmSync(home.worktreeOf(id), { recursive: true })
  expect((await home.json("diff", id)).error.message).toContain(`drover discard ${id}`)
  await home.ok("discard", id)
  expect((await home.cli("resume", id, "cat c.txt", "--yolo")).stdout).toBe("x\n")
})

test("a restore that fails, or that a crash cuts, loses nothing", async () => {
  const id = await home.worked(WORK)
  const before = stateOf(id)
  await home.ok("discard", id)
  const stalled = join(home.root, "stalled")
  home.write(".git/info/attributes", "key filter=mishap")
  home.git("config", "filter.mishap.clean", "cat")
  home.git("config", "filter.mishap.required", "true")
  home.git("config", "filter.mishap.smudge", "false")
  expect((await home.json("resume", id, "true", "--yolo")).code).toBe(1)
  expect(await home.wait(id)).toMatchObject({ error: { code: "workspace_unavailable" } })

  home.git("config", "filter.mishap.smudge", `if [ ! -e ${stalled} ]; then touch ${stalled}; sleep 300; fi; cat`)
  await home.ok("send", id, "true", "--yolo")
  await eventually(() => existsSync(stalled))
  await home.crashWithKeepers()
  await home.ok("host", "start")
  await home.again(id, "true")
  expect(stateOf(id)).toEqual(before)
  expect(readdirSync(join(home.path, "worktrees")).filter((name) => name.startsWith(id))).toEqual([id])
})

test("clean --worktrees discards the merged ones, and erases nothing", async () => {
  const own = new RepositoryHome()
  await own.ok("host", "start")
  const merged = await own.worked("echo x > c.txt")
  const unmerged = await own.worked("echo y > d.txt")
  await own.ok("merge", merged)
  expect((await own.cli("clean", "--worktrees")).stdout).toMatch(/^Would discard 1 merged worktree.*\n.*echo x/)
  expect(await own.ok("clean", "--worktrees", "--apply")).toMatchObject({
    removed: { sessions: 0, worktrees: 1, discardedIds: [merged] },
    protected: [{ id: unmerged, reason: "Its worktree has unmerged work." }],
  })
  expect(readdirSync(join(own.path, "worktrees"))).toEqual([unmerged])
  expect((await own.ok("diff", merged)).files).toMatchObject([{ path: "c.txt" }])
})
