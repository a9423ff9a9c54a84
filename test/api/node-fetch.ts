import { readFileSync } from "node:fs"
import { join } from "node:path"
import { onTestFinished } from "vitest"

/** What Node's own `fetch` needs to reach a home's host as its owner. `timeouts` are those of undici's `Agent`. */
export const fetchOptions = async (home, timeouts = {}) => {
  // Node does not export its undici, but sets up one of its agents at the first fetch.
  await fetch("data:,")
  const Agent = globalThis[Symbol.for("undici.globalDispatcher.1")].constructor
  const dispatcher = new Agent({ connect: { socketPath: join(home.path, "run/host.sock") }, ...timeouts })
  onTestFinished(() => dispatcher.destroy())
  return {
    dispatcher,
    headers: { authorization: `Bearer ${readFileSync(join(home.path, "run/owner.secret"), "utf8")}` },
  }
}
