import { spawnSync } from "node:child_process"
import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { Chance } from "../simulation/chance.ts"
import { RepositoryHome } from "./repository.ts"

// A user and an agent work on one repository at random. Every line that either writes is unique, so a lost one shows.
// For more seeds, set MERGE_SEEDS.

const SEEDS = Number(process.env.MERGE_SEEDS ?? 6)
const STEPS = 40
const FILES = ["f0", "f1", "dir/f2"]
const SLOTS = [0, 3, 6, 9]

const home = RepositoryHome.shared()

class Story {
  told = []
  written = 0
  /** Lines that the worktree has had, which a merge may therefore replace. */
  knownToAgent = new Set()
  /** The agent's lines that the user has knowingly replaced, or was told that a merge had left out. */
  settled = new Set()
  /** Whether the checkout has work that git's ancestry does not know of, uncommitted or in any commit. */
  hasUncommitted = false
  hasCommitted = false

  constructor(seed, id) {
    Object.assign(this, { chance: new Chance(seed), id, tree: home.worktreeOf(id) })
  }

  git(cwd, args, env = {}) {
    const { status, stdout } = spawnSync("git", args, { cwd, env: { ...home.env, ...env }, encoding: "utf8" })
    return status === 0 ? stdout.trim() : undefined
  }

  linesIn(folder, only = () => true) {
    const files = Object.entries(home.contents(folder)).filter(([path]) => !path.startsWith(".git") && only(path))
    return new Set(files.flatMap(([, content]) => atob(content).split("\n")))
  }

  /** A checkout's files as a commit on top of its HEAD, made by git alone. */
  commitOf(cwd) {
    const env = { GIT_INDEX_FILE: join(home.root, "judge-index") }
    this.git(cwd, ["read-tree", "HEAD"], env)
    this.git(cwd, ["add", "--all"], env)
    return this.git(cwd, ["commit-tree", "-p", "HEAD", "-m", "judged", this.git(cwd, ["write-tree"], env)])
  }

  edit(folder, author) {
    const line = `${author} ${this.written++}`
    const file = join(folder, this.chance.pick(FILES))
    if (!existsSync(file) || this.chance.happens(0.15)) return home.write(join(folder, line), `${line}\n`)
    const lines = home.read(file).split("\n")
    const [replaced] = lines.splice(this.chance.pick(SLOTS), 1, line)
    if (author === "user") this.settled.add(replaced)
    return home.write(file, lines.join("\n"))
  }

  commit(cwd) {
    this.git(cwd, ["add", "--all"])
    this.git(cwd, ["commit", "-m", "work"])
    if (cwd === home.work) this.hasCommitted ||= this.hasUncommitted
  }

  /** Does something that may conflict, and then gives it up. */
  attempt(cwd, verb, ...args) {
    this.commit(cwd)
    if (this.git(cwd, [verb, ...args]) !== undefined) return true
    this.git(cwd, [verb, "--abort"])
    this.git(cwd, ["reset", "--hard"])
    return false
  }

  backOut(how) {
    how()
    this.hasUncommitted = false
  }

  missingFrom(lines) {
    const base = this.git(home.work, ["merge-base", "HEAD", `drover/${this.id}`])
    const inHistory = new Set(this.git(home.work, ["grep", "-h", "^agent", base])?.split("\n"))
    const isMissing = (line) => !lines.has(line) && !this.settled.has(line) && !inHistory.has(line)
    return [...this.linesIn(this.tree)].filter((line) => line.startsWith("agent") && isMissing(line))
  }

  async merge(failsAt) {
    const before = home.contents()
    const lines = this.linesIn(home.work)
    const byGit = this.git(home.work, [
      "merge-tree",
      "--write-tree",
      this.commitOf(home.work),
      this.commitOf(this.tree),
    ])
    if (failsAt) home.write(".git/info/attributes", `${failsAt} filter=broken`)
    const { outcome, error } = await home.api("merge", { sessionId: this.id })
    rmSync(join(home.work, ".git/info/attributes"), { force: true })
    this.told.push(JSON.stringify(outcome ?? error))
    const gitKnowsAll = !this.hasUncommitted && !this.hasCommitted
    if (error !== undefined) {
      expect(home.contents()).toEqual(before)
      if (error.code === "git_failed" && failsAt) return
      expect(error.code).toBe("merge_conflict")
      if (gitKnowsAll) expect(byGit).toBeUndefined()
      return
    }
    for (const line of this.linesIn(this.tree, (path) => outcome.leftAsEdited.includes(path))) this.settled.add(line)
    if (gitKnowsAll && outcome.leftAsEdited.length === 0)
      expect(this.git(home.work, ["rev-parse", `${this.commitOf(home.work)}^{tree}`])).toBe(byGit)
    const after = this.linesIn(home.work)
    expect([...lines].filter((line) => !after.has(line) && !this.knownToAgent.has(line))).toEqual([])
    expect(this.missingFrom(after)).toEqual([])
    this.hasUncommitted = true
  }

  async diff() {
    const { files } = await home.call("diff", { sessionId: this.id, stat: true })
    const byGit = this.git(home.work, ["diff", "--numstat", "--no-renames", `HEAD...${this.commitOf(this.tree)}`])
    expect(files.map(({ added, removed, path }) => `${added}\t${removed}\t${path}`).join("\n")).toBe(byGit)
  }

  async discardAndReturn() {
    const state = () => [home.contents(this.tree), this.git(this.tree, ["status", "--porcelain=2", "--branch"])]
    const before = state()
    await home.call("discard", { sessionId: this.id })
    this.git(home.work, ["gc", "--prune=now"])
    await home.again(this.id, "true")
    expect(state()).toEqual(before)
  }

  async clean() {
    const { eligible } = await home.call("clean", { sessionId: this.id })
    if (eligible.sessions === 0) return
    // Work that was edited there counts as merged, and a merge then names the files.
    const before = home.contents()
    await this.merge()
    expect(home.contents()).toEqual(before)
  }

  step() {
    const { work } = home
    const branch = `drover/${this.id}`
    const steps = {
      "the agent edits": [6, () => this.edit(this.tree, "agent")],
      "the agent deletes": [0.4, () => rmSync(join(this.tree, this.chance.pick(FILES)), { force: true })],
      "the agent commits": [1, () => this.commit(this.tree)],
      "the agent rebases": [2, () => this.attempt(this.tree, "rebase", "-Xtheirs", "trunk")],
      "the agent merges the trunk": [1, () => this.attempt(this.tree, "merge", "--no-edit", "-Xours", "trunk")],
      "the user edits": [3, () => this.edit(work, "user")],
      "the user commits": [2, () => this.commit(work)],
      "the user reverts": [1, () => this.attempt(work, "revert", "--no-edit", "HEAD")],
      "the user resets": [2, () => this.backOut(() => home.backOut())],
      "the user stashes": [1, () => this.backOut(() => home.git("stash", "--include-untracked"))],
      "the user merges with git": [0.3, () => this.attempt(work, "merge", "--no-edit", branch)],
      "the user squashes": [
        0.3,
        () => {
          this.hasCommitted = this.attempt(work, "merge", "--squash", branch) || this.hasCommitted
          this.commit(work)
        },
      ],
      merge: [4, () => this.merge()],
      "a merge fails": [1, () => this.merge(this.chance.pick(FILES))],
      diff: [1, () => this.diff()],
      clean: [1, () => this.clean()],
      discard: [0.5, () => this.discardAndReturn()],
    }
    const name = this.chance.weighted(Object.entries(steps).map(([name, [weight]]) => [weight, name]))
    this.told.push(name)
    for (const line of this.linesIn(this.tree)) this.knownToAgent.add(line)
    return steps[name][1]()
  }
}

test.each(Array.from({ length: SEEDS }, (_, at) => at + 1))("seed %i: no command loses a line", async (seed) => {
  for (const file of FILES) home.write(file, Array.from({ length: 11 }, (_, at) => `${file} ${at}\n`).join(""))
  home.commit()
  // The commit above must outlast a revert of the latest one.
  home.commit()
  home.git("config", "filter.broken.clean", "cat")
  home.git("config", "filter.broken.smudge", "false")
  home.git("config", "filter.broken.required", "true")
  const story = new Story(seed, await home.worked("true"))
  try {
    for (let step = 0; step < STEPS; step += 1) await story.step()
  } catch (error) {
    error.message += `\n${story.told.join("\n")}`
    throw error
  }
})
