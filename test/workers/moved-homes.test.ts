import { cpSync, existsSync, renameSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { RepositoryHome } from "./repository.ts"

const EVERYTHING = ["clean", "--older-than", "0s", "--include-sessions", "--apply"]

const started = async () => {
  const home = new RepositoryHome()
  await home.ok("host", "start")
  return home
}

const moveHome = (home) => {
  const path = join(home.folder("deeper"), "moved")
  renameSync(home.path, path)
  home.path = path
  home.env.DROVER_HOME = path
}

const worktreeChecks = async (home) =>
  (await home.json("doctor")).outcome.checks.filter(({ name }) => name === "worktrees")

test.each(["restored from a backup", "copied"])(
  "a second home, %s, leaves the first one's worktrees alone",
  async (how) => {
    const first = await started()
    const id = await first.worked("true")
    const second = new RepositoryHome()
    if (how === "copied") {
      await first.ok("host", "stop")
      cpSync(first.path, second.path, { recursive: true })
    } else {
      await first.ok("host", "backup", "../backup")
      await second.ok("host", "restore", join(first.root, "backup"))
    }
    await first.ok("send", id, "echo x > c.txt")

    const foreign = expect.stringContaining("belongs to another home")
    expect((await second.ok(...EVERYTHING)).protected).toEqual([{ id, reason: foreign }])
    for (const args of [
      ["discard", id, "--force"],
      ["merge", id],
      ["diff", id],
    ])
      expect((await second.json(...args)).error.message).toEqual(foreign)
    await second.cli("resume", id, "touch intruder", "--yolo")
    expect((await second.wait(id)).error.message).toEqual(foreign)
    await second.ok("clean", "--worktrees", "--apply")
    await second.ok("clean", "--session", id, "--apply")

    await first.release(id)
    await first.idle(id)
    expect((await first.ok("diff", id)).files).toMatchObject([{ path: "c.txt" }])
    expect(first.git("branch", "--list", `drover/${id}`)).toContain(id)
  },
)

test.each(["stopped", "running"])("a home that is moved while its host is %s goes on working", async (state) => {
  const home = await started()
  const id = await home.worked("echo work > c.txt")
  const sharer = await home.finished("shell", "true", { directory: home.worktreeOf(id) })
  const discarded = await home.worked("echo kept > d.txt")
  await home.ok("discard", discarded)
  const old = home.path
  if (state === "stopped") await home.ok("host", "stop")
  moveHome(home)
  expect(await worktreeChecks(home)).toMatchObject([{ status: "warning", message: expect.stringContaining(id) }])

  expect((await home.ok("sessions", "read", id)).workspace.path).toBe(home.worktreeOf(id))
  home.git("worktree", "prune")
  expect(await worktreeChecks(home)).toMatchObject([{ status: "ok" }])
  expect((await home.cli("resume", sharer, "cat c.txt", "--yolo")).stdout).toBe("work\n")
  expect((await home.ok(...EVERYTHING)).removed.sessionIds).toEqual([sharer])
  expect((await home.cli("resume", discarded, "cat d.txt; git status -s", "--yolo")).stdout).toBe("kept\n?? d.txt\n")
  await home.ok("merge", id)
  expect([home.read("c.txt"), existsSync(old)]).toEqual(["work\n", false])
  expect((await home.ok("projections", "verify")).ok).toBe(true)
})

test("a home that is moved, with a link left in its place, goes on working", async () => {
  const home = await started()
  const id = await home.worked("echo work > c.txt")
  await home.ok("host", "stop")
  renameSync(home.path, `${home.path}-moved`)
  symlinkSync(`${home.path}-moved`, home.path)
  expect((await home.ok("merge", id)).merged_files).toBe(1)
})

test("a moved repository's worktrees are kept, and work again after git worktree repair", async () => {
  const home = await started()
  const id = await home.worked("echo work > c.txt")
  renameSync(home.work, `${home.work}-moved`)
  home.work = `${home.work}-moved`
  const advice = expect.stringContaining("git worktree repair")
  expect((await home.ok(...EVERYTHING)).protected).toEqual([{ id, reason: advice }])
  expect((await home.json("discard", id, "--force")).error.message).toEqual(advice)
  expect(await worktreeChecks(home)).toMatchObject([{ status: "problem", message: advice }])

  await home.shell("git worktree repair").done
  expect(await home.ok("merge", id)).toMatchObject({ into: home.work, merged_files: 1 })
  expect((await home.ok(...EVERYTHING)).removed).toMatchObject({ sessionIds: [id], worktrees: 1 })
  expect(home.git("for-each-ref")).not.toContain(id)
})
