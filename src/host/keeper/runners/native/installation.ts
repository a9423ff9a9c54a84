import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import coerce from "semver/functions/coerce.js"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import type { Launch } from "../runner.ts"
import type { Program } from "./programs.ts"

const VERSION_TIMEOUT_MS = 5000

export const commandOf = ({ definition }: Launch, { program }: Program): ReadonlyArray<string> =>
  definition.command ?? [program]

const versionIn = (printed: string): ReturnType<typeof coerce> => coerce(/\d+\.\d+\.\d+/.exec(printed)?.[0])

const requireRecent = (
  { title, oldestVersion, install }: Program,
  printed: string,
): Effect.Effect<void, RunFailure> => {
  const found = versionIn(printed)
  if (found === null || found.compare(oldestVersion) >= 0) return Effect.void
  const message = `${title} ${found} is too old: Drover needs ${oldestVersion} or later. Update it with: ${install}`
  return runFailure("agent_not_installed", message)
}

const printedVersion = (launch: Launch, program: Program): Effect.Effect<string> =>
  launch.place.launch([...commandOf(launch, program), "--version"]).pipe(
    Effect.tap(({ stdin }) => stdin.end()),
    Effect.flatMap(({ stdout }) => Effect.tryPromise(() => text(stdout))),
    Effect.timeout(VERSION_TIMEOUT_MS),
    Effect.orElseSucceed(() => ""),
  )

/** Checks the version in a program's greeting. Only a program that names none there costs a second process. */
export const requireVersion = (launch: Launch, program: Program, greeting: string): Effect.Effect<void, RunFailure> =>
  Effect.flatMap(versionIn(greeting) ? Effect.succeed(greeting) : printedVersion(launch, program), (printed) =>
    requireRecent(program, printed),
  )

/** Says what to install when a program is missing, or when it failed to start and turns out to be old. */
export const explainingStart =
  (launch: Launch, program: Program) =>
  <A, R>(start: Effect.Effect<A, RunFailure, R>): Effect.Effect<A, RunFailure, R> =>
    Effect.catchAll(start, (failure) => {
      const { code, message } = failure
      if (code === "agent_not_installed" && !message.includes(program.install))
        return runFailure(code, `${message} Install ${program.title} with: ${program.install}`)
      const mayBeOld = code === "agent_exited" || code === "agent_error"
      return mayBeOld ? Effect.zipRight(requireVersion(launch, program, ""), failure) : failure
    })
