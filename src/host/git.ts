import { execFile } from "node:child_process"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { MiB } from "../domain/limits.ts"

export class GitError extends Data.TaggedError("GitError")<{ readonly message: string }> {}

/** A host started from inside a git hook inherits variables that would point every call at that repository. */
const environment = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_")))

/** Runs git in a folder and gives its output. A repository's hooks and monitor never run in the host. */
export const git = (cwd: string, ...args: ReadonlyArray<string>): Effect.Effect<string, GitError> =>
  Effect.async((resume, signal) => {
    const safely = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]
    execFile(
      "git",
      [...safely, ...args],
      { cwd, env: environment(), signal, maxBuffer: 64 * MiB },
      (error, stdout, stderr) =>
        resume(
          error ? new GitError({ message: stderr.trim() || error.message }) : Effect.succeed(stdout.replace(/\n$/, "")),
        ),
    )
  })
