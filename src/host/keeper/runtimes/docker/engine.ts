import { execFile } from "node:child_process"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { MiB } from "../../../../domain/limits.ts"
import { quoted, shellLine } from "../../../../domain/shell-words.ts"
import type { Variables } from "../../../../domain/values.ts"
import type { Settings } from "../../../os/config.ts"
import { findProgram } from "../../../os/programs.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { pickVariables } from "../contained/variables.ts"

export const DEFAULT_IMAGE = "drover-agents"
const ANSWER_MS = 20_000

/** What a client needs to find its engine. None is a secret, and Podman would pass proxy settings on to the container. */
const CLIENT_VARIABLE =
  /^(PATH|HOME|USER|LOGNAME|TMPDIR|XDG_(RUNTIME_DIR|(CONFIG|DATA|CACHE)_HOME)|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS|TLS_VERIFY|API_VERSION|DEFAULT_PLATFORM)|CONTAINER_(HOST|CONNECTION|SSHKEY)|CONTAINERS_(\w+_)?CONF(_OVERRIDE)?|STORAGE_(DRIVER|OPTS)|PODMAN_CONNECTIONS_CONF)$/

/** All that it takes to call the same engine again. */
export interface Engine {
  readonly command: readonly [program: string, ...leading: Array<string>]
  readonly variables: Variables
}

export const findEngine = (
  { containerEngine }: Settings,
  caller: Readonly<Record<string, string | undefined>>,
): Effect.Effect<Engine, RunFailure> => {
  const variables = pickVariables(caller, (name) => CLIENT_VARIABLE.test(name))
  for (const [name, ...args] of containerEngine ? [containerEngine] : [["docker"], ["podman"]]) {
    const program = name === undefined ? undefined : findProgram(name, variables.PATH)
    if (program !== undefined) return Effect.succeed({ command: [program, ...args], variables })
  }
  return runFailure(
    "runtime_unavailable",
    containerEngine
      ? `The container engine "${containerEngine[0]}" was not found. Install it, or correct containerEngine in config.json.`
      : "Neither docker nor podman is on your PATH. Install one, or set containerEngine in config.json.",
  )
}

export const ask = (engine: Engine, ...args: ReadonlyArray<string>): Effect.Effect<string, RunFailure> =>
  Effect.async((resume, signal) => {
    const [program, ...leading] = engine.command
    const options = { cwd: "/", env: engine.variables, signal, timeout: ANSWER_MS, maxBuffer: 16 * MiB }
    execFile(program, [...leading, ...args], { ...options, killSignal: "SIGKILL" }, (error, stdout, stderr) => {
      if (error === null) return resume(Effect.succeed(stdout))
      const why = error.killed ? `no answer in ${ANSWER_MS / 1000} s` : stderr.trim() || error.message
      resume(runFailure("runtime_unavailable", `${shellLine(engine.command)} ${args[0]} failed: ${why}`))
    })
  })

interface EngineInfo {
  readonly host?: { readonly security?: { readonly rootless?: boolean } }
  readonly SecurityOptions?: ReadonlyArray<string> | null
  readonly ServerErrors?: ReadonlyArray<string>
}

const inquire = (engine: Engine): Effect.Effect<EngineInfo, RunFailure> =>
  ask(engine, "info", "--format", "{{json .}}").pipe(
    Effect.tryMap({
      try: (text): EngineInfo => JSON.parse(text),
      catch: () => runFailure("runtime_unavailable", `${shellLine(engine.command)} is neither Docker nor Podman.`),
    }),
    // Some Docker clients exit with 0 when their engine is down.
    Effect.tap(({ ServerErrors }) => ServerErrors?.[0] && runFailure("runtime_unavailable", ServerErrors[0])),
    Effect.mapError(({ code, message }) =>
      runFailure(code, `${message}\nStart the container engine, or set containerEngine in config.json.`),
    ),
  )

/** The flags that make the files which a container writes belong to the user. */
export const userFlags = (engine: Engine): Effect.Effect<ReadonlyArray<string>, RunFailure> => {
  const user = `--user=${process.getuid?.()}:${process.getgid?.()}`
  if (process.getuid?.() === 0) return Effect.succeed([user])
  return Effect.map(inquire(engine), ({ host, SecurityOptions }) => {
    if (host?.security?.rootless) return ["--userns=keep-id", user]
    // Under rootless Docker the container's root is the user.
    return SecurityOptions?.includes("name=rootless") ? ["--user=0:0"] : [user]
  })
}

const wayToGet = (engine: Engine, image: string): string =>
  image === DEFAULT_IMAGE
    ? `Build it with: ${shellLine(engine.command)} build -t ${image} - < ${quoted(join(__dirname, "../docs/Containerfile"))}`
    : `Build it, or fetch it with: ${shellLine(engine.command)} pull ${image}`

/** Fails with the fix if the engine is down or lacks the image. */
export const requireImage = (engine: Engine, image: string): Effect.Effect<void, RunFailure> =>
  Effect.orElse(ask(engine, "image", "inspect", image), () =>
    Effect.zipRight(
      inquire(engine),
      runFailure("runtime_unavailable", `The image ${image} is missing. ${wayToGet(engine, image)}`),
    ),
  )
