import type { Drover } from "./drover.ts"
import type { Finished } from "./sandbox.ts"
import { type Samples, timed } from "./timing.ts"

const COMMAND_EVERY_MS = 10

/** Runs a command while others arrive at a fixed pace, so that a stall counts for every command that it holds up. */
export const whileServing = async (
  drover: Drover,
  work: () => Promise<Finished>,
): Promise<Finished & { readonly delays: Samples }> => {
  const sessionId = await drover.create()
  const commands: Array<Promise<number>> = []
  const pace = setInterval(() => {
    const command = timed(() => drover.api("rename", { sessionId, title: `Title ${commands.length}` }))
    commands.push(command)
    // A failure is thrown below.
    command.catch(() => {})
  }, COMMAND_EVERY_MS)
  const finished = await work().finally(() => clearInterval(pace))
  return { ...finished, delays: await Promise.all(commands) }
}
