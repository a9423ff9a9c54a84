import { type ChildProcess, spawn } from "node:child_process"
import { delimiter, isAbsolute } from "node:path"
import * as Effect from "effect/Effect"
import { formatBytes, limits } from "../../domain/limits.ts"
import { type Refusal, refusal } from "../../domain/refusal.ts"
import type { Variables } from "../../domain/values.ts"
import { findProgram } from "./programs.ts"
import { Sender, type Surroundings, withUmask } from "./sender.ts"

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

/** With these, git takes the files as they are, reads and writes outside a sparse checkout's patterns, and leaves submodules be. */
export const PLAINLY = [
  "core.splitIndex=false",
  "core.safecrlf=false",
  "core.ignoreStat=false",
  "core.sparseCheckout=false",
  "submodule.recurse=false",
]

/** The variables that say how the user has set git up, rather than which repository it works on. */
const USER_SETUP =
  /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_|VALUE_)|ATTR_NOSYSTEM|EXEC_PATH|ASKPASS|ALLOW_PROTOCOL|SSH|SSL_|HTTP_|PROXY_|LFS_)/

/** A host started from inside a git hook inherits variables that would point every call at that repository. */
const inherited = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_") || USER_SETUP.test(name)))

/**
 * The sender's PATH, or the host's for a sender that has no git.
 * A relative folder is left out, because it would be looked for in a worktree, where an agent writes.
 */
const searchPath = (sent: string | undefined): string | undefined => {
  const absolute = (path: string | undefined): string | undefined =>
    path?.split(delimiter).filter(isAbsolute).join(delimiter)
  const path = absolute(sent)
  return path && findProgram("git", path) !== undefined ? path : absolute(process.env.PATH)
}

export interface GitResult {
  readonly status: number | null
  readonly stdout: Buffer
  readonly stderr: string
}

/** Ends git with the filters that it started, and waits, since git may be writing to a folder that is about to be removed. */
const cutShort = (child: ChildProcess): Effect.Effect<void> =>
  Effect.async((resume) => {
    if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return resume(Effect.void)
    child.once("exit", () => resume(Effect.void))
    process.kill(-child.pid, "SIGTERM")
  })

const runGitFor = (
  { path, umask }: Surroundings,
  { cwd, env, settings = [], input, outputBytes = limits.recordBytes }: GitPlace,
  args: ReadonlyArray<string>,
): Effect.Effect<GitResult, Refusal> =>
  Effect.async((resume) => {
    const variables = {
      ...inherited(),
      PATH: searchPath(path),
      LC_ALL: "C",
      GIT_TERMINAL_PROMPT: "0",
      GIT_OPTIONAL_LOCKS: "0",
      ...env,
    }
    const options = [...SAFELY, ...settings].flatMap((setting) => ["-c", setting])
    const child = withUmask(umask, () => spawn("git", [...options, ...args], { cwd, env: variables, detached: true }))
    // If git ends without reading its input, its status says why.
    child.stdin.on("error", () => {}).end(input)
    const chunks: Array<Buffer> = []
    let bytes = 0
    let stderr = ""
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
    return cutShort(child)
  })

/** Runs git as the `Sender` would, in a session of its own, so that one which a crash leaves behind can be ended alone. */
export const runGit = (place: GitPlace, args: ReadonlyArray<string>): Effect.Effect<GitResult, Refusal> =>
  Effect.flatMap(Sender, (sender) => runGitFor(sender, place, args))

/** Git gives the system's reason for some failed writes, and none for others. */
const NO_ROOM = /No space left on device|Disk quota exceeded|Out of diskspace|unable to write file/

export const gitFailure = ({ cwd }: GitPlace, verb: string | undefined, stderr: string): Refusal =>
  NO_ROOM.test(stderr)
    ? refusal(
        "storage_full",
        `git ${verb} has no room to write in ${cwd}. Free some disk space and try again. ${stderr}`,
      )
    : refusal("git_failed", `git ${verb} failed in ${cwd}: ${stderr}`)

export const gitBytes = (place: GitPlace, ...args: ReadonlyArray<string>): Effect.Effect<Buffer, Refusal> =>
  Effect.flatMap(runGit(place, args), ({ status, stdout, stderr }) =>
    status === 0 ? Effect.succeed(stdout) : gitFailure(place, args[0], stderr),
  )

export const git = (place: GitPlace, ...args: ReadonlyArray<string>): Effect.Effect<string, Refusal> =>
  Effect.map(gitBytes(place, ...args), (stdout) => stdout.toString().replace(/\n$/, ""))

/** The commit that a name stands for, if any. */
export const commitNamed = (place: GitPlace, name: string): Effect.Effect<string | undefined, Refusal> =>
  Effect.map(
    runGit(place, ["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`]),
    ({ status, stdout }) => (status === 0 ? stdout.toString().trim() : undefined),
  )

/** The branch that is checked out, by its full name. A detached `HEAD` has none. */
export const branchAt = (place: GitPlace): Effect.Effect<string | undefined, Refusal> =>
  Effect.map(runGit(place, ["symbolic-ref", "--quiet", "HEAD"]), ({ status, stdout }) =>
    status === 0 ? stdout.toString().trim() : undefined,
  )

export const shortName = (branch: string): string => branch.replace(/^refs\/heads\//, "")

export const gitLines = (
  place: GitPlace,
  ...args: ReadonlyArray<string>
): Effect.Effect<ReadonlyArray<string>, Refusal> =>
  Effect.map(git({ ...place, outputBytes: Infinity }, ...args), (output) => (output === "" ? [] : output.split("\n")))

/** The records that git prints under `-z`, as Latin-1, which keeps every byte of a name. */
export const gitRecords = (
  place: GitPlace,
  ...args: ReadonlyArray<string>
): Effect.Effect<ReadonlyArray<string>, Refusal> =>
  Effect.map(gitBytes({ ...place, outputBytes: Infinity }, ...args), (output) => records(output.toString("latin1")))

/** The same place, with records for git to read under `-z`. */
export const feeding = (place: GitPlace, rows: Iterable<string>): GitPlace => ({
  ...place,
  input: Buffer.from(Array.from(rows, (row) => `${row}\0`).join(""), "latin1"),
})

export const withVariables = (place: GitPlace, variables: Variables): GitPlace => ({
  ...place,
  env: { ...place.env, ...variables },
})

/** Unlike a bare `diff-tree`, it shows a submodule that the repository's settings tell git to ignore. */
export const DIFF_TREES = ["diff-tree", "-r", "--ignore-submodules=none"]

/** Splits the output of `-z`. */
export const records = (output: string): ReadonlyArray<string> => output.split("\0").slice(0, -1)
