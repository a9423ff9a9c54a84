import type * as E2b from "e2b"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schedule from "effect/Schedule"
import { messageOf } from "../../../../domain/refusal.ts"
import type { Settings } from "../../../os/config.ts"
import { readConnection } from "../../../os/connections.ts"
import type { HomeService } from "../../../os/home.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"

type Source = Readonly<Record<string, string | undefined>>

const RETRIES = 5
const FIRST_RETRY_MS = 250

export interface Address {
  readonly domain: string
  readonly apiUrl: string
  readonly sandboxUrl?: string | undefined
}

/** The SDK's options for one account. It holds the key, so it stays in memory. */
export type Account = Address & { readonly apiKey: string; readonly debug: false }

const noKey = (): RunFailure =>
  runFailure(
    "environment_required",
    "The e2b runtime needs E2B_API_KEY. Set it, or pass --env-file or --connection with a file that does.",
  )

export const accountIn = (source: Source): Effect.Effect<Account, RunFailure> => {
  const domain = source.E2B_DOMAIN || "e2b.app"
  const apiUrl = source.E2B_API_URL || `https://api.${domain}`
  const sandboxUrl = source.E2B_SANDBOX_URL
  const apiKey = source.E2B_API_KEY
  return apiKey ? Effect.succeed({ domain, apiUrl, sandboxUrl, apiKey, debug: false }) : noKey()
}

/** The accounts that can be found with no caller at hand: in this process's own environment, and in the connections. */
export const findAccounts = (
  home: HomeService,
  settings: Pick<Settings, "connections">,
): Effect.Effect<ReadonlyArray<Account>, RunFailure> => {
  const connections = Object.keys(settings.connections ?? {}).map(
    (name): Source =>
      Either.getOrElse(
        Either.try(() => readConnection(home, settings, name)),
        () => ({}),
      ),
  )
  const sources = [...connections, process.env].filter((source) => source.E2B_API_KEY)
  return sources.length === 0 ? noKey() : Effect.forEach(sources, (source) => accountIn({ ...process.env, ...source }))
}

export const isNamed = (cause: unknown, name: string): boolean => cause instanceof Error && cause.name === name

const failureOf = (what: string, cause: unknown): RunFailure => {
  if (isNamed(cause, "AuthenticationError"))
    return runFailure("authentication_required", `E2B refused the key, and did not ${what}. Check E2B_API_KEY.`)
  const why = isNamed(cause, "SandboxNotFoundError")
    ? "the sandbox is gone. It may have expired, or have run for as long as your E2B plan allows at a stretch."
    : messageOf(cause)
  return runFailure("runtime_unavailable", `E2B did not ${what}: ${why}`)
}

/**
 * Calls the SDK, which is loaded on first use. A call that met a rate limit had no effect, so it is made again:
 * the SDK does that itself only when the service says how long to wait.
 */
export const call = <A>(what: string, use: (sdk: typeof E2b) => Promise<A>): Effect.Effect<A, RunFailure> =>
  Effect.tryPromise({ try: async () => use(await import("e2b")), catch: (cause) => cause }).pipe(
    Effect.retry({
      while: (cause) => isNamed(cause, "RateLimitError"),
      times: RETRIES,
      schedule: Schedule.exponential(FIRST_RETRY_MS),
    }),
    Effect.mapError((cause) => failureOf(what, cause)),
  )

/** Starts a bash script with no time limit. The SDK takes a rate limit on a stream for a sandbox that has gone. */
export const startScript = (
  sandbox: E2b.Sandbox,
  what: string,
  script: string,
  options: E2b.CommandStartOpts,
): Effect.Effect<E2b.CommandHandle, RunFailure> =>
  call(what, ({ RateLimitError }) =>
    sandbox.commands.run(script, { ...options, background: true, timeoutMs: 0 }).catch(async (cause) => {
      const isTurnedAway = isNamed(cause, "SandboxNotFoundError") && (await sandbox.isRunning())
      throw isTurnedAway ? new RateLimitError("the sandbox turns requests away.") : cause
    }),
  )
