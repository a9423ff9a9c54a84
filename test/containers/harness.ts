import { execFile, execFileSync } from "node:child_process"
import { join } from "node:path"
import { promisify } from "node:util"
import { inject } from "vitest"
import { StandIn } from "../e2b/stand-in.ts"
import { TestHome } from "../support/home.ts"
import { BARE_IMAGE } from "./podman.ts"

const { bare, tooled } = inject("engines")

export const podman = async (...args) => (await promisify(execFile)(bare, args)).stdout.trim()

/** The names of a session's containers, running or not. */
export const containersOf = async (id) =>
  (await podman("ps", "--all", `--filter=label=drover.session=${id}`, "--format={{.Names}}")).match(/\S+/g) ?? []

/** The pids of the machine's processes whose command line has this text. */
export const processesWith = (text) =>
  execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" })
    .split("\n")
    .filter((row) => row.includes(text))
    .map((row) => Number.parseInt(row, 10))

export const git = (home, ...args) =>
  execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
    cwd: home.work,
    env: home.env,
    encoding: "utf8",
  }).trim()

export const commitAll = (home) => {
  git(home, "init", "-q", "-b", "main")
  git(home, "add", "-A")
  git(home, "commit", "-q", "--allow-empty", "-m", "First")
}

/** Points a home at the tests' own engine or stand-in, and gives the keys that put a definition there. */
export const containments = {
  busybox: async (home, config) => {
    home.configure({ ...config, containerEngine: [bare] })
    return { keys: { runtime: "docker", image: BARE_IMAGE } }
  },
  docker: async (home, config) => {
    home.configure({ ...config, containerEngine: [tooled] })
    return { keys: { runtime: "docker" } }
  },
  e2b: async (home, config, service) => {
    home.configure({ ...config })
    Object.assign(home.env, service.variables)
    return { keys: { runtime: "e2b" } }
  },
}

export const startService = (kind) => (kind === "e2b" ? StandIn.start(tooled) : undefined)

/** A home in which the agent `boxed` is a contained shell that asks for nothing. */
export const containedHome = async (kind, { keys: own, config, ...options } = {}) => {
  // It starts first so that it stops last, after the host has paused its sandboxes.
  const service = await startService(kind)
  const home = new TestHome(options)
  const { keys } = await containments[kind](home, config, service)
  home.define("boxed", { runner: "shell", authorization: "yolo", ...keys, ...own })
  const run = async (command, ...flags) => home.wait(await home.launch("boxed", command, ...flags))
  const send = async (id, command, ...flags) => {
    await home.ok("send", id, "--task", command, ...flags)
    return home.wait(id)
  }
  return { home, service, keys, run, send, inWork: (name) => join(home.work, name) }
}
