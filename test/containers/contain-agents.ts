import { mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { inject, vi } from "vitest"
import { eventually } from "../support/processes.ts"
import { containments, processesWith, startService } from "./harness.ts"

// Loaded before the runners' conformance suite, this puts each of its agents into a container or a sandbox.

vi.mock("../agents/harness.ts", async (original) => {
  const harness = await original()
  const kind = inject("containment")

  const agentHome = async (agent, { config, ...options } = {}) => {
    const service = await startService(kind)
    const made = await harness.agentHome(agent, options)
    const { home } = made
    const { keys } = await containments[kind](home, config, service)
    mkdirSync(join(home.path, "logins"))
    symlinkSync(home.env.HOME, join(home.path, "logins", agent))
    const [define, start] = [home.define.bind(home), home.start.bind(home)]
    const isForAgent = (name) => !/^(PATH|HOME|TMPDIR|DROVER_HOME|E2B_.*)$/.test(name)
    // The scripted model listens on the machine's loopback.
    const network = kind === "docker" ? "host" : undefined
    home.define = (name, own, instructions) =>
      define(name, { ...keys, network, env: Object.keys(home.env).filter(isForAgent), ...own }, instructions)
    // A test may add to the environment up to its first command.
    home.start = (...args) => {
      home.define(agent, { runner: agent })
      home.start = start
      return start(...args)
    }
    return { ...made, home: Object.assign(home, { service }) }
  }

  /** A sandbox has only a copy of the workspace, so the signals that pass through files go another way. */
  const slowCommand = (home) => {
    const slow = harness.slowCommand(home)
    if (home.service === undefined) return slow
    const inSandbox = async (command) => home.service.exec(home.service.only, `cd ${home.work} && ${command}`)
    const hasStarted = async () => (await inSandbox("ls started").catch(() => "")) !== ""
    return {
      command: slow.command,
      started: async () => {
        await vi.waitUntil(hasStarted, { timeout: 120_000, interval: 500 })
        return eventually(() => processesWith(` ${slow.command}`).at(-1))
      },
      finish: () => inSandbox("touch gate"),
    }
  }

  return { ...harness, agents: inject("containedAgents"), agentHome, slowCommand }
})
