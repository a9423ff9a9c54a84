import { spawn } from "node:child_process"
import * as Effect from "effect/Effect"
import { formatBytes, limits } from "../../domain/limits.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { Variables } from "../../domain/values.ts"

/** Where git runs, and with which further variables, settings and input. */
export interface GitPlace {
  readonly cwd: string
  readonly env?: Variables | undefined
  readonly settings?: ReadonlyArray<string>
  readonly input?: string | Buffer
  /** How much git may print. By default it is what fits in one record. */
  readonly outputBytes?: number
}

/** A repository's hooks and monitor never run in the host, and a commit that Drover makes for itself needs no identity or key. */
const SAFELY = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.quotePath=false",
  "commit.gpgSign=false",
  "gc.auto=0",
  "user.name=Drover",
  "user.email=drover@localhost",
]

/** The variables that say how the user has set git up, rather than which repository it works on. */
const USER_SETUP =
  /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_|VALUE_)|ATTR_NOSYSTEM|EXEC_PATH|ASKPASS|ALLOW_PROTOCOL|SSH|SSL_|HTTP_|PROXY_|LFS_)/

/** A host started from inside a git hook inherits variables that would point every call at that repository. */
const inherited = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_") || USER_SETUP.test(name)))

export interface GitResult {
  readonly status: number | null
  readonly stdout: Buffer
  readonly stderr: string
}

/** Runs git in a session of its own, so that one which a crash leaves behind can be ended alone. */
export const runGit = (
  { cwd, env, settings = [], input, outputBytes = limits.recordBytes }: GitPlace,
  args: ReadonlyArray<string>,
): Effect.Effect<GitResult, Refusal> =>
  Effect.async((resume, signal) => {
    const variables = { ...inherited(), LC_ALL: "C", GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0", ...env }
    const options = [...SAFELY, ...settings].flatMap((setting) => ["-c", setting])
    const child = spawn("git", [...options, ...args], { cwd, env: variables, signal, detached: true })
    // If git ends without reading its input, its status says why.
    child.stdin.on("error", () => {}).end(input)
    const chunks: Array<Buffer> = []
    let [bytes, stderr] = [0, ""]
    child.stdout.on("data", (chunk: Buffer) => {
      bytes += chunk.length
      if (bytes <= outputBytes) return void chunks.push(chunk)
      child.stdout.destroy()
      resume(
        refusal(
          "record_too_large",
          `git printed more than ${formatBytes(outputBytes)}. Use --stat, or run git yourself in ${cwd}`,
        ),
      )
    })
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-2000)
    })
    child.on("error", ({ message }) => resume(refusal("git_failed", `Cannot run git in ${cwd}: ${message}`)))
    child.on("close", (status) =>
      resume(Effect.succeed({ status, stdout: Buffer.concat(chunks), stderr: stderr.trim() })),
    )
  })

export const gitBytes = (place: GitPlace, ...args: ReadonlyArray<string>): Effect.Effect<Buffer, Refusal> =>
  Effect.flatMap(runGit(place, args), ({ status, stdout, stderr }) =>
    status === 0 ? Effect.succeed(stdout) : refusal("git_failed", `git ${args[0]} failed in ${place.cwd}: ${stderr}`),
  )

export const git = (place: GitPlace, ...args: ReadonlyArray<string>): Effect.Effect<string, Refusal> =>
  Effect.map(gitBytes(place, ...args), (stdout) => stdout.toString().replace(/\n$/, ""))

/** The commit that a name stands for, if any. */
export const commitNamed = (place: GitPlace, name: string): Effect.Effect<string | undefined, Refusal> =>
  Effect.map(
    runGit(place, ["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`]),
    ({ status, stdout }) => (status === 0 ? stdout.toString().trim() : undefined),
  )

/** Unlike a bare `diff-tree`, it shows a submodule that the repository's settings tell git to ignore. */
export const DIFF_TREES = ["diff-tree", "-r", "--ignore-submodules=none"]

/** Splits the output of `-z`. */
export const records = (output: string): ReadonlyArray<string> => output.split("\0").slice(0, -1)
