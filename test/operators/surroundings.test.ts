import { chmodSync, copyFileSync, cpSync, existsSync, mkdirSync, rmSync, statSync, symlinkSync } from "node:fs"
import { getPriority } from "node:os"
import { dirname, join } from "node:path"
import { describe, expect, test } from "vitest"
import { repository } from "../support/build-programs.ts"
import { builtCli, TestHome } from "../support/home.ts"
import { isAlive, Running } from "../support/processes.ts"
import { RepositoryHome } from "../workers/repository.ts"

/** Starts the CLI from a shell line, in which `"$@"` stands for it. */
const startFrom = (home, line, ...args) =>
  new Running("sh", ["-c", line, "sh", process.execPath, builtCli, ...args], { cwd: home.work, env: home.env })

const from = async (home, line, ...args) => {
  const { code, stdout, stderr } = await startFrom(home, line, ...args).done
  expect(code, stderr).toBe(0)
  return stdout.trim()
}

const launchFrom = async (home, line, ...args) =>
  JSON.parse(await from(home, line, "run", "shell", ...args, "--detach", "--json")).session_id

const umask = (mask) => `umask ${mask}; exec "$@"`
const modeOf = (...path) => (statSync(join(...path)).mode & 0o777).toString(8)

describe("the umask", () => {
  test("an agent and its Worker have their sender's, and a session keeps it through a restart", async () => {
    const home = new RepositoryHome()
    await from(home, umask("000"), "host", "start")
    const id = await launchFrom(home, umask("027"), "umask", "--yolo")
    expect((await home.wait(id)).final.trim()).toBe("0027")
    expect(await from(home, umask("077"), "run", "shell", "umask", "--yolo")).toBe("0077")

    await home.crash()
    await from(home, umask("000"), "host", "start")
    await home.call("start", { sessionId: id, message: { text: "echo again $(umask)" }, authorization: "yolo" })
    expect((await home.wait(id)).final.trim()).toBe("again 0027")
    await home.call("start", { sessionId: id, message: { text: "sleep 300" }, authorization: "yolo" })
    const task = { sessionId: id, agent: "shell", message: { text: "umask" }, authorization: "yolo" }
    const worker = await home.call("spawn", task)
    expect((await home.wait(worker.sessionId)).final.trim()).toBe("0027")
  })

  test("a new worktree and a merge make files and folders with their sender's", async () => {
    const home = new RepositoryHome()
    await from(home, umask("077"), "host", "start")
    const task = ["mkdir new; echo x > new/file", "--workspace", "new-worktree", "--yolo"]
    const id = await launchFrom(home, umask("002"), ...task)
    await home.wait(id)
    expect([modeOf(home.worktreeOf(id)), modeOf(home.worktreeOf(id), "a.txt")]).toEqual(["775", "664"])
    await from(home, umask("027"), "merge", id)
    expect([modeOf(home.work, "new"), modeOf(home.work, "new/file")]).toEqual(["750", "640"])
  })

  test("a header that is no umask is refused", async () => {
    const home = new TestHome()
    await home.ok("host", "start")
    expect((await home.api("whoami", {}, { "drover-umask": "u=rwx" })).error.message).toContain("octal")
  })
})

describe("git's PATH", () => {
  const program = (home, path, body) => {
    const file = home.write(join(home.root, path), `#!/bin/sh\n${body}\n`)
    chmodSync(file, 0o755)
    return dirname(file)
  }

  /** A repository that needs a filter, and a host that was started without it on its PATH. */
  const filtered = async () => {
    const home = new RepositoryHome()
    const bare = { env: { PATH: home.env.PATH } }
    await home.ok("host", "start", bare)
    home.write(".git/info/attributes", "*.txt filter=large")
    for (const step of ["clean", "smudge"]) home.git("config", `filter.large.${step}`, "large-files")
    home.git("config", "filter.large.required", "true")
    home.env.PATH += `:${program(home, "bin é/large-files", "exec cat")}`
    return { home, bare }
  }

  test("is the sender's for a new worktree, diff, merge, discard and clean", async () => {
    const { home } = await filtered()
    const id = await home.inWorktree("echo wasp > b.txt")
    expect((await home.ok("diff", id)).files).toMatchObject([{ path: "b.txt" }])
    await home.ok("merge", id)
    expect(home.read("b.txt")).toBe("wasp\n")
    await home.ok("discard", id)
    await home.ok("resume", id, "touch a.txt", "--yolo", "--detach")
    expect((await home.wait(id)).state).toBe("completed")
    await home.ok("clean", "--worktrees", "--apply")
    expect(existsSync(home.worktreeOf(id))).toBe(false)
  })

  test("is the one that merge was sent with, though the session began with another", async () => {
    const home = new RepositoryHome()
    const id = await home.inWorktree("echo wasp > b.txt")
    home.write(".git/info/attributes", "*.txt filter=loud")
    home.git("config", "filter.loud.smudge", "shout")
    const PATH = `${home.env.PATH}:${program(home, "bin/shout", "exec tr a-z A-Z")}`
    await home.ok("merge", id, { env: { PATH } })
    expect(home.read("b.txt")).toBe("WASP\n")
  })

  test("is the session's own after a restart, and never one that a profile names", async () => {
    const { home, bare } = await filtered()
    const id = await home.inWorktree("echo wasp > b.txt")
    const profile = ["reader", "--capability", "sessions:read", "--project", ".", "--credential-store"]
    await home.ok("access", "profiles", "create", ...profile)
    await home.crash()
    await home.ok("host", "start", bare)
    const planted = { env: { PATH: program(home, "planted/git", "exit 9") } }
    expect((await home.ok("diff", id, "--profile", "reader", planted)).files).toMatchObject([{ path: "b.txt" }])
    await home.call("merge", { sessionId: id })
    expect(home.read("b.txt")).toBe("wasp\n")
  })

  test("never leads to a git that an agent wrote into its worktree", async () => {
    const home = new RepositoryHome()
    home.env.PATH = `.:${home.env.PATH}`
    const id = await home.inWorktree("printf '#!/bin/sh\\nexit 9' > git; chmod +x git")
    expect((await home.ok("diff", id)).files).toMatchObject([{ path: "git" }])
  })
})

describe("the nice level and the limits", () => {
  const show = ["run", "shell", "echo $(nice) $(ulimit -Hn) $(ulimit -t)", "--yolo"]

  test.each(['exec nice -n 7 "$@"', 'ulimit -n 300; exec "$@"', 'ulimit -t 500; exec "$@"'])(
    "an idle host that was started with %s makes way, and its watcher does not win the next start",
    async (line) => {
      const home = new TestHome()
      const usual = await from(home, 'exec "$@"', ...show)
      await home.ok("host", "stop")
      const watcher = startFrom(home, line, "watch", "--jsonl")
      await watcher.until(({ lines }) => lines.length > 0)
      expect(await from(home, 'exec "$@"', ...show)).toBe(usual)
      await watcher.until(({ events }) => events.some(({ type }) => type === "run.completed"))
      await watcher.kill()

      const pid = await home.hostPid()
      expect(await from(home, line, ...show)).toBe(usual)
      expect(await home.hostPid()).toBe(pid)
    },
  )

  test("a busy host makes way too, and its run goes on", async () => {
    const home = new TestHome()
    const id = await launchFrom(home, 'exec nice -n 7 "$@"', "echo up; read line; nice", "--yolo")
    await home.event(id, "output.text")
    expect(await from(home, 'exec "$@"', "run", "shell", "nice", "--yolo")).toBe(`${getPriority()}`)
    await home.ok("send", id, "on", "--steer")
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: `${getPriority() + 7}\n` })
  })

  test("a service keeps the level that it was given", async () => {
    const home = new TestHome()
    const host = startFrom(home, 'exec nice -n 7 "$@"', "host", "start", "--foreground")
    await host.until(({ stderr }) => stderr.includes("is serving"))
    expect(await from(home, 'exec "$@"', "run", "shell", "nice", "--yolo")).toBe(`${getPriority() + 7}`)
  })
})

describe("a host whose programs are removed", () => {
  const oldInstallation = (home) => {
    const folder = home.folder("old")
    cpSync(dirname(builtCli), join(folder, "dist"), { recursive: true })
    symlinkSync(join(repository, "node_modules"), join(folder, "node_modules"))
    return { folder, line: `shift 2; exec ${process.execPath} ${folder}/dist/drover.cjs "$@"` }
  }

  const oldNode = (home) => {
    const folder = join(home.root, "old")
    mkdirSync(folder)
    copyFileSync(process.execPath, join(folder, "node"))
    return { folder, line: `shift; exec ${folder}/node "$@"` }
  }

  test.each([oldInstallation, oldNode])("is replaced by the next command: %o", async (install) => {
    const home = new TestHome()
    const { folder, line } = install(home)
    await from(home, line, "run", "shell", "echo needle", "--yolo")
    const pid = await home.hostPid()
    rmSync(folder, { recursive: true })
    expect((await home.cli("search", "needle", "--mode", "lexical", "--require-fresh")).stdout).toContain("needle")
    expect(isAlive(pid)).toBe(false)
  })

  test("is replaced in the middle of a run, which goes on", async () => {
    const home = new TestHome()
    const { folder, line } = oldInstallation(home)
    const id = await launchFrom(home, line, "echo allowed")
    const [request] = (await home.wait(id)).pending_requests
    const pid = await home.hostPid()
    rmSync(folder, { recursive: true })
    expect(await home.cli("run", "shell", "echo new", "--yolo")).toMatchObject({ code: 0, stdout: "new\n" })
    expect(isAlive(pid)).toBe(false)
    await home.ok("answer", id, request.id, "allow")
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: "allowed\n" })
  })
})
