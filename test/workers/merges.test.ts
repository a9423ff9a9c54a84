import { chmodSync, existsSync, lstatSync, readlinkSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { RepositoryHome } from "./repository.ts"

const home = RepositoryHome.shared()
const merge = (id) => home.ok("merge", id)
const changed = async (id) => (await home.ok("diff", id, "--stat")).files.map(({ path }) => path)
const keptFor = async (sessionId) => (await home.call("clean", { sessionId })).protected[0]?.reason
const modeOf = (path) => statSync(join(home.work, path)).mode & 0o777
const lines = (...words) => `${words.join("\n")}\n`

const SHOUT = "sed -i s/one/ONE/ a.txt"
const SHOUTED = lines("ONE", "two", "three", "four", "five")

describe("git's ancestry", () => {
  test("a commit that the agent rebased on is not its work, and stays reverted", async () => {
    const id = await home.worked(`${SHOUT}; git commit -qam shout`)
    home.write("b.txt", "risky\n")
    home.commit()
    await home.again(id, "git rebase -q trunk")
    const base = home.git("rev-parse", "HEAD").trim()
    home.git("revert", "--no-edit", "HEAD")

    expect(await home.ok("diff", id, "--stat")).toMatchObject({ base_commit: base, files: [{ path: "a.txt" }] })
    expect(await merge(id)).toMatchObject({ merged_files: 1, branch: "trunk" })
    expect([home.read("a.txt"), home.read("b.txt")]).toEqual([SHOUTED, "bee\n"])
  })

  test("nor is one that the trunk has dropped since", async () => {
    const id = await home.worked(`${SHOUT}; git commit -qam shout`)
    home.write("bad.txt", "bad\n")
    home.commit()
    await home.again(id, "git rebase -q trunk")
    home.git("reset", "--hard", "HEAD~1")
    expect([await changed(id), (await merge(id)).merged_files]).toEqual([["a.txt"], 1])

    home.backOut()
    home.git("merge", "--ff-only", `drover/${id}`)
    home.git("reset", "--hard", "HEAD~2")
    await merge(id)
    expect(home.read("a.txt")).toBe(SHOUTED)
  })

  test("a merge in the worktree is refused until it is finished, and then its settlement counts", async () => {
    const id = await home.worked("echo theirs > b.txt; git commit -qam theirs")
    home.write("b.txt", "ours\n")
    home.write("c.txt", "sea\n")
    home.commit()
    await home.again(id, "git merge trunk || git add b.txt")
    const before = home.contents()
    expect((await home.json("merge", id)).error.message).toContain("in the middle of a merge")
    expect([home.contents(), await changed(id)]).toEqual([before, ["b.txt"]])

    await home.again(id, "echo both > b.txt; git commit -qam settled")
    expect((await merge(id)).merged_files).toBe(1)
    expect(home.read("b.txt")).toBe("both\n")
  })

  test.each([
    ["a rebase", "echo 1 > b.txt; git commit -qam 1; git rebase trunk || true", "middle of a rebase"],
    ["a stash", "echo 1 > b.txt; git stash -q; git rebase -q trunk; git stash pop || true", "has conflicts"],
  ])("the markers of %s are never brought", async (_, command, message) => {
    const id = await home.worked("true")
    home.write("b.txt", "2\n")
    home.commit()
    await home.again(id, command)
    expect((await home.json("merge", id)).error.message).toContain(message)
    expect(home.read("b.txt")).toBe("2\n")
  })

  test("the commits of the branch that it began from are not the session's, wherever the checkout is", async () => {
    home.git("branch", "side")
    const id = await home.worked(`${SHOUT}; git commit -qam shout`)
    home.write("b.txt", "on trunk\n")
    home.commit()
    await home.again(id, "git rebase -q trunk")
    home.git("checkout", "-q", "side")
    expect(await changed(id)).toEqual(["a.txt"])
    expect((await home.cli("merge", id)).stdout).toBe(`Merged 1 file into ${home.work}, on side.\n`)

    home.backOut()
    home.git("-C", home.work, "update-ref", "refs/heads/trunk", `drover/${id}`)
    await merge(id)
    expect(home.read("a.txt")).toBe(SHOUTED)
  })

  test("a worktree from --base-ref that has merged the trunk has two bases", async () => {
    home.git("checkout", "-q", "-b", "feature")
    home.write("feature.txt", "f\n")
    home.commit()
    home.git("checkout", "-q", "trunk")
    home.write("b.txt", "on trunk\n")
    home.commit()
    const id = await home.worked(`git merge -q --no-edit trunk; ${SHOUT}`, { baseRef: "feature" })
    expect(await changed(id)).toEqual(["a.txt"])
    expect((await merge(id)).merged_files).toBe(1)
  })
})

describe("what was merged before", () => {
  const WORK = `${SHOUT}; echo new > c.txt; rm b.txt`

  test.each([
    ["a reset", () => home.backOut()],
    ["a stash", () => home.git("stash", "--include-untracked")],
    [
      "a revert",
      () => {
        home.commit()
        home.git("revert", "--no-edit", "HEAD")
      },
    ],
  ])("is brought again after %s, by name, and clean keeps it until then", async (_, backOut) => {
    const id = await home.worked(WORK)
    await merge(id)
    expect(await keptFor(id)).toBeUndefined()
    backOut()
    expect(await keptFor(id)).toContain("not merged")
    expect((await home.cli("merge", id)).stdout).toMatch(
      /^Merged 3 files.*\n.*brought again:\n {2}a.txt\n {2}b.txt\n {2}c.txt\n$/,
    )
    expect([home.read("a.txt"), home.read("c.txt"), existsSync(join(home.work, "b.txt"))]).toEqual([
      SHOUTED,
      "new\n",
      false,
    ])
  })

  test("is brought again beside edits made since it was backed out, and where the reset took earlier ones", async () => {
    const id = await home.worked(SHOUT)
    home.write("a.txt", lines("one", "two", "THREE", "four", "five"))
    await merge(id)
    home.backOut()
    home.write("a.txt", lines("one", "two", "three", "four", "FIVE"))
    expect((await merge(id)).brought_again).toEqual(["a.txt"])
    expect(home.read("a.txt")).toBe(lines("ONE", "two", "three", "four", "FIVE"))
  })

  test("into the wrong branch is not taken for done on the right one, even where that has changed the same line", async () => {
    home.git("checkout", "-q", "-b", "right")
    home.write("a.txt", lines("uno", "two", "three", "four", "five"))
    home.commit()
    home.git("checkout", "-q", "trunk")
    const id = await home.worked(SHOUT)
    await merge(id)
    home.backOut()
    home.git("checkout", "-q", "right")
    expect((await home.json("merge", id)).error).toMatchObject({ code: "merge_conflict" })
    expect(await keptFor(id)).toContain("not merged")
  })

  test("and then edited or renamed is neither brought again nor undone", async () => {
    const id = await home.worked(`${SHOUT}; seq 20 > c.txt`)
    await merge(id)
    home.write("a.txt", lines("One!", "two", "three", "four", "five"))
    home.commit()
    home.git("mv", "c.txt", "better.txt")
    expect(await merge(id)).toMatchObject({ merged_files: 0, brought_again: [], left_as_edited: ["a.txt"] })
    expect(await keptFor(id)).toBeUndefined()

    await home.again(id, "sed -i s/five/FIVE/ a.txt; echo 21 >> c.txt")
    expect((await merge(id)).merged_files).toBe(2)
    expect(home.read("a.txt")).toBe(lines("One!", "two", "three", "four", "FIVE"))
    expect([home.read("better.txt").endsWith("20\n21\n"), existsSync(join(home.work, "c.txt"))]).toEqual([true, false])
  })

  test.each([
    ["git restore", () => home.git("restore", "."), () => {}],
    ["a reset", () => home.backOut(), () => home.commit()],
    ["a revert", () => [home.commit(), home.git("revert", "--no-edit", "HEAD")], () => home.commit()],
  ])("and backed out by %s conflicts with a later edit beside it", async (_, backOut, afterwards) => {
    const id = await home.worked("echo theirs >> b.txt")
    await merge(id)
    backOut()
    home.write("b.txt", "bee\nmine\n")
    afterwards()
    expect((await home.json("merge", id)).error.code).toBe("merge_conflict")
    expect(await keptFor(id)).toMatch(/not merged|may have been backed out/)
  })

  test("and backed out has the rest brought again where one of its changes was retyped", async () => {
    const id = await home.worked(`${SHOUT}; sed -i s/five/FIVE/ a.txt`)
    await merge(id)
    home.backOut()
    home.write("a.txt", SHOUTED)
    expect((await merge(id)).brought_again).toEqual(["a.txt"])
    expect(home.read("a.txt")).toBe(lines("ONE", "two", "three", "four", "FIVE"))
  })

  test("is kept by clean where nothing tells an edit from a back-out, and a file that is merely alike is no rename", async () => {
    const id = await home.worked("echo theirs > c.txt; (seq 20; echo theirs) > d.txt")
    await merge(id)
    home.git("clean", "-fq")
    home.write("c.txt", "mine\n")
    home.write("alike.txt", lines(...Array.from({ length: 20 }, (_, at) => at + 1)))
    home.commit()
    expect(await merge(id)).toMatchObject({ brought_again: ["d.txt"], left_as_edited: ["c.txt"] })
    expect(await keptFor(id)).toContain("little of that is left in c.txt")
    expect((await home.ok("clean", "--worktrees", "--session", id)).eligible.worktrees).toBe(1)
  })

  test("in two steps has only its second step brought again", async () => {
    const id = await home.worked(SHOUT)
    await merge(id)
    home.commit()
    await home.again(id, "sed -i s/ONE/UNO/ a.txt")
    await merge(id)
    home.backOut()
    expect((await merge(id)).brought_again).toEqual(["a.txt"])
    expect(home.read("a.txt")).toBe(lines("UNO", "two", "three", "four", "five"))
  })

  test("by a squash counts as merged, also once the trunk has changed those lines, but not once it is reverted", async () => {
    const id = await home.worked(`${SHOUT}; git commit -qam 1; echo new > c.txt; git add .; git commit -qm 2`)
    expect(await keptFor(id)).toContain("unmerged")
    home.git("merge", "--squash", `drover/${id}`)
    home.commit()
    expect(await keptFor(id)).toBeUndefined()
    home.write("c.txt", "newer\n")
    home.commit()
    expect([(await merge(id)).merged_files, await keptFor(id)]).toEqual([0, undefined])

    home.git("checkout", "-q", "-b", "elsewhere", "HEAD~2")
    expect(await keptFor(id)).toBeUndefined()
    home.git("checkout", "-q", "trunk")
    home.git("revert", "--no-edit", "HEAD", "HEAD~1")
    expect(await keptFor(id)).toContain("unmerged")
  })

  test("by 0.1.0, which kept a ref of it, is judged in the same way", async () => {
    const id = await home.worked(`${SHOUT}; echo new > c.txt; git add .`)
    const tree = home.git("-C", home.worktreeOf(id), "write-tree").trim()
    home.git(
      "update-ref",
      `refs/drover/merged/${id}`,
      home.git("commit-tree", "-p", "HEAD", "-m", "merged", tree).trim(),
    )
    home.write("a.txt", lines("One!", "two", "three", "four", "five"))
    expect(await merge(id)).toMatchObject({ brought_again: ["c.txt"], left_as_edited: ["a.txt"] })
  })

  test("by 0.1.0 after a rebase, and then backed out, is brought again", async () => {
    const id = await home.worked(`${SHOUT}; git commit -qam shout`)
    const began = home.git("rev-parse", "HEAD").trim()
    home.write("a.txt", lines("one", "two", "three", "four", "FIVE"))
    home.commit()
    await home.again(id, "git rebase -q trunk")
    const merged = home.git("commit-tree", "-p", began, "-m", "merged", `drover/${id}^{tree}`).trim()
    home.git("update-ref", `refs/drover/merged/${id}`, merged)
    expect((await merge(id)).brought_again).toEqual(["a.txt"])
  })

  test("is still known after a rebase and git gc, and a repeated key gives the same names", async () => {
    const id = await home.worked(`${SHOUT}; git commit -qam shout`)
    await merge(id)
    home.backOut()
    home.git("commit", "--amend", "--allow-empty", "-m", "reworded")
    await home.again(id, "git rebase -q --onto trunk HEAD~1")
    home.git("reflog", "expire", "--expire=now", "--all")
    home.git("gc", "--quiet", "--prune=now")
    const first = await home.ok("merge", id, "--idempotency-key", id)
    expect(first).toMatchObject({ brought_again: ["a.txt"], replayed: false })
    expect(await home.ok("merge", id, "--idempotency-key", id)).toEqual({ ...first, replayed: true })
  })
})

describe("the files", () => {
  test("a folder may become a file, a file a folder or a link, and an emptied folder goes", async () => {
    for (const path of ["flat/deep/f", "gone/f"]) home.write(path, "1\n")
    home.commit()
    const id = await home.worked(
      "rm -r flat gone a.txt b.txt; echo 2 > flat; mkdir a.txt; echo 3 > a.txt/f; ln -s flat b.txt",
    )
    home.write("flat/deep/cache.local", "mine\n")
    expect((await home.json("merge", id)).error.message).toContain("in the way of: flat.")
    rmSync(join(home.work, "flat/deep/cache.local"))
    await merge(id)
    expect([home.read("flat"), home.read("a.txt/f"), readlinkSync(join(home.work, "b.txt"))]).toEqual([
      "2\n",
      "3\n",
      "flat",
    ])
    expect(lstatSync(join(home.work, "gone"), { throwIfNoEntry: false })).toBeUndefined()
  })

  test("permissions are never loosened", async () => {
    home.write("tool", "#!/bin/sh\n")
    home.commit()
    for (const path of ["a.txt", "b.txt", "tool"]) chmodSync(join(home.work, path), 0o600)
    await merge(
      await home.worked(
        `${SHOUT}; mv b.txt moved; chmod +x tool; echo x > open; umask 77; mkdir keys; echo y > keys/k`,
      ),
    )
    expect(["a.txt", "moved", "tool", "keys", "keys/k"].map(modeOf)).toEqual([0o600, 0o600, 0o700, 0o700, 0o600])
    expect(modeOf("open")).toBe(modeOf(".gitignore"))
  })

  test("the repository's filters apply, also those that the merge itself switches on", async () => {
    home.git("config", "filter.rot.clean", "tr a-z b-za")
    home.git("config", "filter.rot.smudge", "tr b-za a-z")
    home.write(".gitattributes", "c.txt text eol=crlf\n")
    home.commit()
    await merge(await home.worked("echo '*.enc filter=rot' >> .gitattributes; echo plain > s.enc; echo x > c.txt"))
    expect([home.read("s.enc"), home.read("c.txt")]).toEqual(["plain\n", "x\r\n"])
  })

  test("nothing is written to the repository, and the checkout's untracked files are not even read", async () => {
    const id = await home.worked(`${SHOUT}; echo new > c.txt`)
    home.write("data.csv", "a secret\n")
    home.write(".git/info/attributes", "data.csv filter=spy")
    home.git("config", "filter.spy.clean", `touch ${home.work}.read; cat`)
    const repository = home.contents(join(home.work, ".git"))
    await merge(id)
    await home.ok("diff", id)
    expect([home.contents(join(home.work, ".git")), existsSync(`${home.work}.read`)]).toEqual([repository, false])
  })
})

describe("a session in the current folder", () => {
  test("is not credited with what was dirty before it began", async () => {
    home.write("a.txt", SHOUTED)
    home.write("notes.txt", "mine\n")
    home.write("data.bin", Buffer.alloc(9 << 20))
    home.git("init", "-q", "scratch")
    home.write("scratch/x", "1\n")
    const { sessionId } = await home.call("create", { directory: home.work, agent: "shell" })
    expect(await changed(sessionId)).toEqual([])

    await home.again(sessionId, "echo six >> a.txt; echo new > c.txt; git add a.txt data.bin; git commit -qm work")
    expect((await home.ok("diff", sessionId)).files).toEqual([
      { path: "a.txt", added: 1, removed: 0 },
      { path: "c.txt", added: 1, removed: 0 },
    ])
    await home.again(sessionId, "rm notes.txt; echo >> data.bin; echo 2 > scratch/x")
    const { files, patch } = await home.ok("diff", sessionId)
    expect(files.map(({ path }) => path)).toEqual(["a.txt", "c.txt", "notes.txt", "scratch/", "data.bin"])
    expect(patch).toContain("-mine\n")

    const store = join(home.path, "checkpoints", sessionId)
    expect(existsSync(store)).toBe(true)
    await home.ok("clean", "--session", sessionId, "--apply")
    expect(existsSync(store)).toBe(false)
  })

  test("leaves out a home that lies in the checkout", async () => {
    const inside = new RepositoryHome({ name: "work/home" })
    const id = await inside.launch("shell", "echo x > c.txt", "--yolo")
    await inside.wait(id)
    expect((await inside.ok("diff", id)).files).toEqual([{ path: "c.txt", added: 1, removed: 0 }])
  })
})
