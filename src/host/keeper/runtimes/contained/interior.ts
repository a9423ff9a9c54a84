import { posix } from "node:path"
import { Readable, Writable } from "node:stream"
import { pipeline } from "node:stream/promises"
import * as Effect from "effect/Effect"
import { MiB } from "../../../../domain/limits.ts"
import { messageOf } from "../../../../domain/refusal.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { PIPE_GRACE_MS, type StderrTail } from "../child-process.ts"
import type { AgentProcess, Place, Site } from "../runtime.ts"
import { type Lane, type LaneState, makeLane, type NotStarted } from "./lane.ts"
import { END_PROCESSES, type LaneCommand, LIST_PROCESSES } from "./scripts.ts"

/** The agent's own home, which lasts as long as its session. */
export const AGENT_HOME = "/drover/home"

/** Each lane costs a client process or a stream. Past these counts the oldest is closed. */
const LANES_KEPT: Readonly<Record<LaneState, number>> = { free: 2, held: 16, spent: 0 }
const ERRAND_OUTPUT_BYTES = 128 * MiB

/** A script of Drover's own. */
export interface Errand {
  /** Completes "Cannot ...". */
  readonly what: string
  readonly script: string
  readonly args?: ReadonlyArray<string>
  readonly input?: Uint8Array | { readonly length: number; readonly stream: Readable }
  /** Takes the output, which is otherwise returned. */
  readonly output?: Writable
}

/** The inside of a container or a sandbox. */
export interface Interior {
  readonly place: Place
  readonly perform: (errand: Errand) => Effect.Effect<Buffer, RunFailure>
  readonly write: (path: string, content: Uint8Array) => Effect.Effect<void, RunFailure>
  /** Ends every process but these. */
  readonly endProcesses: (spared: string) => Effect.Effect<void>
}

export interface Entrance {
  /** Names the image or template in messages. */
  readonly label: string
  /** Starts a `sh` that reads its commands from stdin. */
  readonly openShell: Effect.Effect<AgentProcess, RunFailure>
  readonly stderr: StderrTail
}

const requirePassable = ({ command, variables }: LaneCommand): Effect.Effect<void, RunFailure> => {
  const odd = Object.keys(variables).find((name) => !/^[A-Za-z_]\w*$/.test(name))
  if (odd !== undefined) {
    return runFailure(
      "agent_error",
      `"${odd}" cannot be set in a contained agent: use letters, digits and _ in a name.`,
    )
  }
  return [...command, ...Object.values(variables)].some((text) => text.includes("\0"))
    ? runFailure("agent_error", `Cannot start ${command[0]}: an argument or a variable holds a NUL character`)
    : Effect.void
}

const launcher = ({
  label,
  openShell,
  stderr,
}: Entrance): ((program: LaneCommand) => Effect.Effect<AgentProcess, RunFailure>) => {
  const lanes: Record<LaneState, Array<Lane>> = { free: [], held: [], spent: [] }
  const onVacated = (lane: Lane, state: LaneState): void => {
    if (lanes[state].push(lane) > LANES_KEPT[state]) lanes[state].shift()?.close()
  }
  const explain = (name: string | undefined, reason: NotStarted): RunFailure =>
    reason === "missing"
      ? runFailure("agent_not_installed", `The program "${name}" is not in ${label}. Add it, or name another image.`)
      : runFailure("runtime_unavailable", `Cannot start ${name} in ${label}. ${stderr.text()}`)

  const launch = Effect.fnUntraced(function* (program: LaneCommand): Effect.fn.Return<AgentProcess, RunFailure> {
    const waiting = lanes.free.pop()
    const lane = waiting ?? makeLane(yield* openShell, onVacated)
    return yield* Effect.catchAll(lane.start(program), (reason) =>
      // An agent may have ended a lane while it waited.
      waiting !== undefined && reason === "closed" ? launch(program) : explain(program.command[0], reason),
    )
  })
  return (program) => Effect.zipRight(requirePassable(program), launch(program))
}

const collectInto = (chunks: Array<Buffer>): Writable => {
  let bytes = 0
  return new Writable({
    write: (chunk: Buffer, _encoding, done) => {
      bytes += chunk.length
      chunks.push(chunk)
      done(bytes > ERRAND_OUTPUT_BYTES ? new Error(`the answer is over ${ERRAND_OUTPUT_BYTES / MiB} MiB`) : null)
    },
  })
}

export const enter = ({ session, environment }: Site, entrance: Entrance): Interior => {
  const launch = launcher(entrance)

  const perform: Interior["perform"] = Effect.fnUntraced(function* ({ what, script, args = [], input, output }) {
    const failure = (why: string): RunFailure => runFailure("runtime_unavailable", `Cannot ${what}: ${why}`)
    // Counting the input, rather than closing it, leaves the lane free for more.
    const counted = input === undefined ? script : `head -c ${input.length} | { ${script}\n}`
    const { stdin, stdout, exited } = yield* launch({
      command: ["/bin/sh", "-c", counted, "sh", ...args],
      directory: "/",
      variables: {},
    })
    if (input !== undefined) ("stream" in input ? input.stream : Readable.from([input])).pipe(stdin, { end: false })
    const chunks: Array<Buffer> = []
    yield* Effect.tryPromise({
      try: (signal) => pipeline(stdout, output ?? collectInto(chunks), { signal }),
      catch: (cause) => failure(messageOf(cause)),
    })
    const { succeeded, description } = yield* exited
    if (succeeded) return Buffer.concat(chunks)
    // Its stderr comes by another way, and may be behind.
    yield* Effect.sleep(PIPE_GRACE_MS)
    return yield* failure(`it ${description}. ${entrance.stderr.text()}`)
  })

  const write: Interior["write"] = (path, input) =>
    perform({
      what: `write ${path} in ${entrance.label}`,
      script: 'umask 077; mkdir -p "$(dirname "$1")" && cat >"$1"',
      args: [path],
      input,
    })

  const endProcesses: Interior["endProcesses"] = (spared) =>
    Effect.ignore(perform({ what: "end processes", script: END_PROCESSES, args: [spared] }))

  const place: Place = {
    launch: (command, variables) =>
      launch({
        command,
        directory: session.setup.workspace.path,
        variables: { ...environment, HOME: AGENT_HOME, ...variables },
      }),
    provide: (name, content) => {
      const path = posix.join(AGENT_HOME, ".drover", name)
      return Effect.as(write(path, typeof content === "string" ? Buffer.from(content) : content), path)
    },
    stderr: entrance.stderr.text,
    mark: Effect.match(perform({ what: "list processes", script: LIST_PROCESSES }), {
      onFailure: () => endProcesses(""),
      onSuccess: (pids) => endProcesses(pids.toString().trim()),
    }),
  }
  return { place, perform, write, endProcesses }
}
