import { createHash, randomUUID } from "node:crypto"
import { text } from "node:stream/consumers"
import { capabilities } from "../../src/domain/vocabulary.ts"
import { TestHome } from "../support/home.ts"

/** A home whose host is running, so that its API can be called. */
export const servingHome = async (options = {}) => {
  const home = new TestHome(options)
  await home.ok("host", "start")
  return home
}

/** Calls the API. `raw` is the whole answer, and a stream's `error` or `outcome` is that of its last line. */
const call = async (home, operation, input, headers) => {
  const raw = await text(await home.request(operation, input, headers))
  const lines = JSON.parse(`[${raw.trim().split("\n")}]`)
  return { ...lines.at(-1), raw, events: lines.filter(({ kind }) => kind === "event") }
}

const callerWith = (home, headers) => {
  const attempt = (operation, input = {}, more = {}) => call(home, operation, input, { ...headers, ...more })
  return {
    headers,
    attempt,
    /** The code of the refusal, or "allowed". */
    verdict: async (...request) => (await attempt(...request)).error?.code ?? "allowed",
    ok: async (operation, input) => {
      const { error, outcome } = await attempt(operation, input)
      if (error !== undefined) throw new Error(`${operation} was refused: ${error.message}`)
      return outcome
    },
  }
}

export const ownerOf = (home) => callerWith(home, {})

/** A caller with a new credential, which no host knows until it is given the `verifier`. */
export const stranger = (home, name) => {
  const credential = `drover.${name}.${randomUUID()}`
  const verifier = createHash("sha256").update(credential).digest("hex")
  const flags = ["--profile", name, "--profile-credential-file", home.write(`${home.root}/${verifier}`, credential)]
  return { ...callerWith(home, { authorization: `Bearer ${credential}` }), name, verifier, flags }
}

/** Everything, apart from what `limits` takes away. */
export const policy = (limits = {}) => ({
  capabilities,
  scope: { kind: "all" },
  cap: "yolo",
  attachmentRoots: [],
  exportRoots: [],
  ...limits,
})

export const projects = (...paths) => ({ kind: "projects", paths })

/** Makes a profile, and gives its caller. */
export const grant = async (home, limits = {}, name = randomUUID()) => {
  const caller = stranger(home, name)
  const { verifier } = caller
  await ownerOf(home).ok("profiles-create", { name, policy: policy(limits), verifier, variables: home.env })
  return caller
}

export const saying = (text) => ({ message: { text } })

/** Waits until a session's latest run ends or needs input, and gives the snapshot. */
export const boundary = async (home, id) => (await ownerOf(home).ok("wait-boundary", { ids: [id] })).snapshots[0]

/** Starts a shell session, by default in the workspace. */
export const launch = (home, caller, command, settings = {}) =>
  caller.ok("launch", { directory: home.work, agent: "shell", ...saying(command), ...settings })
