import { execFileSync } from "node:child_process"
import { mkdtempSync, readdirSync, readFileSync } from "node:fs"
import { join, relative, resolve } from "node:path"
import { afterAll, beforeAll, beforeEach } from "vitest"
import { SessionHome } from "../support/session-home.ts"

/** A home whose workspace is a git repository with one commit. */
export class RepositoryHome extends SessionHome {
  /** One host for all the tests of a file, with a new repository for each. */
  static shared() {
    const home = new RepositoryHome({ cleanUp: afterAll })
    beforeAll(() => home.ok("host", "start"))
    beforeEach(() => home.newRepository())
    return home
  }

  constructor(options = {}) {
    super(options)
    this.write(join(this.env.HOME, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n")
    this.#commitFiles()
  }

  /** Moves the workspace to another repository. */
  newRepository() {
    this.work = mkdtempSync(join(this.root, "work-"))
    this.#commitFiles()
  }

  #commitFiles() {
    this.write("a.txt", "one\ntwo\nthree\nfour\nfive\n")
    this.write("b.txt", "bee\n")
    this.write(".gitignore", "*.local\n")
    this.git("init", "--quiet", "-b", "trunk")
    this.git("add", ".")
    this.git("commit", "-m", "first")
  }

  git(...args) {
    return execFileSync("git", args, { cwd: this.work, env: this.env, encoding: "utf8" })
  }

  /** Commits a submodule `lib`, which has the file `conf` and which git is told to ignore. */
  addSubmodule() {
    const source = `${this.work}-library`
    this.write(join(source, "conf"), "1\n")
    for (const args of [
      ["init", "-q"],
      ["add", "."],
      ["commit", "-m", "first"],
    ])
      this.git("-C", source, ...args)
    this.git("config", "--global", "protocol.file.allow", "always")
    this.git("submodule", "--quiet", "add", source, "lib")
    this.git("config", "--file", ".gitmodules", "submodule.lib.ignore", "all")
    this.git("commit", "-am", "library")
  }

  commit(message = "work") {
    this.git("add", "--all")
    this.git("commit", "--quiet", "--allow-empty", "-m", message)
  }

  backOut() {
    this.git("reset", "--quiet", "--hard")
    this.git("clean", "-fdq")
  }

  worktreeOf(id) {
    return join(this.path, "worktrees", id)
  }

  read(path) {
    return readFileSync(resolve(this.work, path), "utf8")
  }

  /** Every file of the checkout, and git's index, byte for byte. */
  contents(folder = this.work) {
    const files = readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
      .filter((path) => !path.startsWith(".git/") || path === ".git/index")
    return Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path), "base64")]))
  }

  /** The same as `inWorktree`, through the API of a host that is running. */
  async worked(command, settings = {}) {
    const environment = { inherited: this.env }
    const id = await this.begin("shell", command, {
      workspace: "new-worktree",
      authorization: "yolo",
      environment,
      ...settings,
    })
    return this.#completed(id)
  }

  /** Runs one more command in a session. */
  async again(sessionId, text) {
    await this.call("start", {
      sessionId,
      message: { text },
      authorization: "yolo",
      environment: { inherited: this.env },
    })
    return this.#completed(sessionId)
  }

  async #completed(id) {
    const snapshot = await this.boundary(id)
    if (snapshot.state !== "completed") throw new Error(`The command did not complete: ${JSON.stringify(snapshot)}`)
    return id
  }

  /** Runs a shell command to its end in a new worktree, and gives the session's id. */
  inWorktree(command, ...flags) {
    return this.inWorktreeWith("shell", command, ...flags)
  }

  async inWorktreeWith(agent, task, ...flags) {
    const id = await this.launch(agent, task, "--workspace", "new-worktree", "--yolo", ...flags)
    const { state, final } = await this.wait(id)
    if (state !== "completed") throw new Error(`The command ${state}: ${final}`)
    return id
  }
}
