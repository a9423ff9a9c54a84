import { readFileSync } from "node:fs"
import { join } from "node:path"
import { eventually, isAlive } from "../support/processes.ts"

/** A shell command that waits until the workspace has a file of this name. */
export const untilFile = (name) => `until [ -e ${name} ]; do sleep 0.02; done`

export const hostLogOf = (home) => readFileSync(join(home.path, "host.log"), "utf8")

/** The status of the host that is running, if any. Unlike a command, it never starts one. */
export const runningHost = (home) =>
  home.api("host-status").then(
    ({ outcome }) => outcome,
    () => undefined,
  )

/** Kills the host, and waits for a keeper to start the next. No command runs meanwhile. */
export const killAndAwaitHost = async (home) => {
  const { pid } = await runningHost(home)
  process.kill(pid, "SIGKILL")
  await eventually(() => !isAlive(pid))
  return eventually(() => runningHost(home))
}

/** Kills the host, and does `work` before any keeper can start another. */
export const whileHostIsDead = async (home, work) => {
  const { keepers } = home
  for (const { pid } of keepers) process.kill(pid, "SIGSTOP")
  try {
    await home.crash()
    return await work()
  } finally {
    for (const { pid } of keepers) if (isAlive(pid)) process.kill(pid, "SIGCONT")
  }
}

/** Starts a run that has a daemon beside it, and ends with "done" once the workspace has the file `go`. */
export const lastingRun = async (home, ...flags) => {
  const command = `setsid sleep 300 >/dev/null 2>&1 & echo $$ $!; ${untilFile("go")}; echo done`
  const id = await home.launch("shell", command, "--yolo", ...flags)
  const { text } = (await home.event(id, "output.text")).data
  const keeper = home.keepers.find(({ sessionId }) => sessionId === id)
  return { id, keeper, pids: [keeper.pid, ...text.trim().split(" ").map(Number)], final: `${text}done\n` }
}
