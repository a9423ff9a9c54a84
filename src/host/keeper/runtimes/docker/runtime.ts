import { randomUUID } from "node:crypto"
import { rmSync } from "node:fs"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { SessionId } from "../../../../domain/ids.ts"
import type { HomeService } from "../../../os/home.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { type Child, type StderrTail, startChild, stderrTail } from "../child-process.ts"
import { enter } from "../contained/interior.ts"
import { asUnavailable, gather, HOME_LABEL, labelOf, ledger, SESSION_LABEL } from "../contained/ledger.ts"
import { lendLogin } from "../contained/login.ts"
import { END_PROCESSES, LIST_ORPHANS } from "../contained/scripts.ts"
import type { Leftover, Place, Runtime, Site } from "../runtime.ts"
import { onDisk } from "../scratch.ts"
import { ask, DEFAULT_IMAGE, type Engine, findEngine, requireImage, userFlags } from "./engine.ts"
import { planMounts } from "./mounts.ts"

const POLITE_END_MS = 2500
const SAVE_LOGIN_MS = 1000
const LIST_JOBS_MS = 10_000

/**
 * A container's first process. It collects orphans while it waits for its stdin to close, which the death of its keeper
 * does too. It runs only in a process namespace of its own, since it ends all that it can see.
 */
const FIRST_PROCESS = `[ $$ = 1 ] || { echo "The container must have its own process namespace." >&2; exit 1; }
echo ready
(read -r _)
${END_PROCESSES}`

interface Container {
  readonly engine: Engine
  readonly name: string
  readonly keeperId?: string
}

const runFlags = (home: HomeService, { session, definition }: Site, name: string): ReadonlyArray<string> => [
  ...["--interactive", "--pull=never", "--stop-timeout=0", "--entrypoint=/bin/sh", `--name=${name}`],
  ...[`--label=${HOME_LABEL}=${labelOf(home)}`, `--label=${SESSION_LABEL}=${session.id}`],
  // The alternative to turning SELinux labels off is to relabel the user's files.
  ...["--cap-drop=ALL", "--security-opt=no-new-privileges", "--security-opt=label=disable"],
  ...(["network", "memory", "cpus"] as const).flatMap((key) => (definition[key] ? `--${key}=${definition[key]}` : [])),
]

const removeContainer = ({ engine, name }: Container): Effect.Effect<void, RunFailure> =>
  Effect.catchIf(
    ask(engine, "rm", "--force", "--volumes", name),
    ({ message }) => /no such container/i.test(message),
    () => Effect.void,
  )

const isReady = ({ stdout, exited }: Child): Effect.Effect<boolean> =>
  Effect.raceFirst(
    Effect.async<boolean>((resume) => void stdout.once("data", () => resume(Effect.succeed(true)))),
    Effect.as(exited, false),
  )

/** Runs the engine's client for as long as the scope, at the longest. */
const clientsOf = Effect.fnUntraced(function* (
  engine: Engine,
  stderr: StderrTail,
): Effect.fn.Return<(...args: ReadonlyArray<string>) => Effect.Effect<Child, RunFailure>, never, Scope> {
  const clients = new Set<Child>()
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      for (const { process } of clients) {
        process.kill("SIGKILL")
        for (const pipe of process.stdio) pipe?.destroy()
      }
    }),
  )
  return (...args) =>
    startChild([...engine.command, ...args], "/", engine.variables, stderr).pipe(
      Effect.tap((client) => clients.add(client) && client.process.once("close", () => clients.delete(client))),
      Effect.uninterruptible,
    )
})

/** Runs each agent in a container of its own, through the `docker` or `podman` program. */
export const dockerRuntime = (home: HomeService): Runtime => {
  const enginesUsed = ledger<Engine>(home, "engines")
  const living = ledger<Container>(home, "containers")

  /** Its note goes either way, so that an engine which is down does not hold up each start. `clean` finds what stays. */
  const dispose = (container: Container): Effect.Effect<void> =>
    removeContainer(container).pipe(
      Effect.catchAll(({ message }) => Effect.logWarning(`The container ${container.name} may be left: ${message}`)),
      Effect.map(() => living.remove(container)),
    )

  const open = (site: Site): Effect.Effect<Place, RunFailure, Scope> =>
    Effect.gen(function* () {
      const { session, definition, settings, caller, keeperId } = site
      const engine = yield* findEngine(settings, caller.variables)
      const mounts = yield* planMounts(home, site)
      const user = yield* userFlags(engine)
      const image = definition.image ?? DEFAULT_IMAGE
      const name = `drover-${session.id}-${randomUUID().slice(0, 8)}`
      const stderr = stderrTail()

      const removeForbidden = onDisk("guard the repository", () => {
        for (const file of mounts.forbidden) rmSync(file, { force: true, recursive: true })
      })
      yield* Effect.addFinalizer(() => Effect.ignore(removeForbidden))
      yield* Effect.acquireRelease(living.add({ engine, name, keeperId }), () => dispose({ engine, name, keeperId }))
      const startClient = yield* clientsOf(engine, stderr)
      const first = yield* Effect.acquireRelease(
        startClient("run", ...runFlags(home, site, name), ...user, ...mounts.flags, image, "-c", FIRST_PROCESS),
        ({ stdin, exited }) => {
          stdin.end()
          return Effect.timeoutOption(Effect.interruptible(exited), POLITE_END_MS)
        },
      )
      if (!(yield* isReady(first))) {
        yield* requireImage(engine, image)
        return yield* runFailure("runtime_unavailable", `The container did not start: ${stderr.text()}`)
      }
      yield* enginesUsed.add(engine)

      // Podman looks for its detach keys even where there is no terminal.
      const openShell = startClient("exec", "--interactive", "--detach-keys=", name, "/bin/sh", "-s")
      const interior = enter(site, { label: `the image ${image}`, openShell, stderr })
      const saveLogin = yield* lendLogin(home, session, interior)
      yield* Effect.addFinalizer(() => Effect.timeoutOption(Effect.interruptible(saveLogin), SAVE_LOGIN_MS))
      const lost = Effect.map(first.exited, ({ description }) =>
        runFailure("runtime_unavailable", `The container ${name} has stopped: it ${description}.`),
      )
      const list = interior.perform({ what: "list jobs", script: LIST_ORPHANS }).pipe(
        Effect.timeout(LIST_JOBS_MS),
        Effect.map((output) =>
          output
            .toString()
            .split("\n")
            .flatMap((line) => line.trim() || []),
        ),
        Effect.orElseSucceed(() => undefined),
      )
      return { ...interior.place, lost, strays: { list }, afterRun: Effect.zipRight(removeForbidden, saveLogin) }
    }).pipe(
      Effect.timeoutFail({
        duration: site.settings.agentStartSeconds * 1000,
        onTimeout: () =>
          runFailure(
            "agent_start_timeout",
            `The container was not ready after ${site.settings.agentStartSeconds} s (agentStartSeconds in config.json).`,
          ),
      }),
    )

  const leftoversIn = (engine: Engine): Effect.Effect<ReadonlyArray<Leftover>, RunFailure> =>
    Effect.map(
      ask(engine, "ps", "--all", `--filter=label=${HOME_LABEL}=${labelOf(home)}`, "--format={{.Names}}"),
      (names) => {
        const inUse = new Set(living.entries().map(({ name }) => name))
        return (names.match(/\S+/g) ?? []).map((name) => ({
          id: name,
          sessionId: /^drover-(dr_\w+)-\w+$/.exec(name)?.[1] as SessionId | undefined,
          inUse: inUse.has(name),
          remove: Effect.mapError(removeContainer({ engine, name }), asUnavailable),
        }))
      },
    )

  return {
    open,
    reap: (isDead) =>
      Effect.suspend(() =>
        Effect.forEach(
          living.entries().filter(({ keeperId }) => isDead(keeperId)),
          (container) => Effect.zipRight(Effect.ignore(enginesUsed.add(container.engine)), dispose(container)),
          {
            concurrency: "unbounded",
            discard: true,
          },
        ),
      ),
    leftovers: gather(enginesUsed, leftoversIn),
  }
}
