import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { PassThrough, Writable } from "node:stream"
import type { CommandHandle, Sandbox } from "e2b"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import { MiB } from "../../../../domain/limits.ts"
import type { RunFailure } from "../../run-failure.ts"
import type { StderrTail } from "../child-process.ts"
import type { AgentProcess, ProcessExit } from "../runtime.ts"
import { call, startScript } from "./service.ts"

// E2B does not replay what a process wrote while its stream was down, and the SDK passes on only text. So a shell
// writes to a spool file, and a second process reads that from an offset, as one line of base64 for each piece.

export const SPOOL_FOLDER = "/drover/spool"
export const SANDBOX_USER = "user"

const INPUT_PIECE_BYTES = 1 * MiB
/** The SDK keeps all that a stream has carried, so a stream is given up after this much. */
const STREAM_CHARACTERS = 8 * MiB
const RECONNECTS = 5
const FIRST_RECONNECT_MS = 100

const readerScript = (spool: string, offset: number, pid: number): string =>
  `while piece=$(dd bs=1M count=1 status=none | base64 -w0) && [ -n "$piece" ]; do echo "$piece"; done \\
  < <(until [ -e ${spool} ] || [ ! -d /proc/${pid} ]; do sleep 0.02; done
    exec tail -c +${offset + 1} -f -s 0.05 --pid=${pid} ${spool})`

/** Passes the spool on, each byte once, until the shell has ended. */
const follow = (sandbox: Sandbox, spool: string, pid: number, output: Writable): Effect.Effect<void, RunFailure> => {
  let offset = 0
  const readOn = Effect.gen(function* () {
    const start = offset
    let partial = ""
    let characters = 0
    let reader: CommandHandle | undefined
    const onStdout = async (text: string): Promise<void> => {
      const lines = (partial + text).split("\n")
      partial = lines.pop() ?? ""
      const bytes = Buffer.concat(lines.map((line) => Buffer.from(line, "base64")))
      offset += bytes.length
      characters += text.length
      if (!output.write(bytes)) await once(output, "drain")
      if (characters > STREAM_CHARACTERS) await reader?.disconnect()
    }
    // It runs as root, so that ending the agent's processes does not end it.
    const handle = yield* startScript(sandbox, "stream output", readerScript(spool, start, pid), {
      user: "root",
      onStdout,
    })
    reader = handle
    return yield* call("keep the stream open", () => handle.wait()).pipe(
      Effect.as(true),
      Effect.tapError(() => Effect.ignore(call("end a reader", () => handle.kill()))),
      Effect.catchAll((failure) => (offset > start ? Effect.succeed(false) : failure)),
      Effect.onInterrupt(() => Effect.promise(() => handle.disconnect())),
    )
  })
  return readOn.pipe(
    Effect.retry({ times: RECONNECTS, schedule: Schedule.exponential(FIRST_RECONNECT_MS) }),
    Effect.repeat({ until: (hasEnded) => hasEnded }),
  )
}

/** Input that may have arrived is not sent again. The shell counts as lost instead. */
const inputOf = (shell: CommandHandle, onBroken: (failure: RunFailure) => void): Writable => {
  const attempt = (sending: Effect.Effect<unknown, RunFailure>, done: (error?: Error) => void): void => {
    Effect.runCallback(Effect.match(sending, { onSuccess: () => done(), onFailure: done }))
  }
  return new Writable({
    writev: (chunks, done) => {
      const bytes = Buffer.concat(chunks.map(({ chunk }) => chunk))
      const pieces = Array.from({ length: Math.ceil(bytes.length / INPUT_PIECE_BYTES) }, (_, index) =>
        bytes.subarray(index * INPUT_PIECE_BYTES, (index + 1) * INPUT_PIECE_BYTES),
      )
      attempt(
        Effect.forEach(pieces, (piece) => call("take input", () => shell.sendStdin(piece))).pipe(
          Effect.tapError((failure) => Effect.sync(() => onBroken(failure))),
        ),
        done,
      )
    },
    final: (done) => attempt(Effect.ignore(call("close the input", () => shell.closeStdin())), done),
  }).on("error", () => {})
}

/**
 * Starts a `sh` that reads its commands from stdin. Its streams are let go when the scope closes.
 * `lost` hears if the sandbox cannot be reached.
 */
export const openShell = Effect.fnUntraced(function* (
  sandbox: Sandbox,
  stderr: StderrTail,
  scope: Scope.Scope,
  lost: Deferred.Deferred<RunFailure>,
): Effect.fn.Return<AgentProcess, RunFailure> {
  const spool = `${SPOOL_FOLDER}/${randomUUID()}`
  let [shell, characters]: [CommandHandle | undefined, number] = [undefined, 0]
  const onStderr = async (text: string): Promise<void> => {
    stderr.add(text)
    characters += text.length
    if (characters > STREAM_CHARACTERS) await shell?.disconnect()
  }
  // A pipe leads to the spool, because a program that opens /dev/stdout would truncate a file.
  const script = `exec /bin/sh -s > >(exec cat >>${spool})`
  const handle = yield* Effect.tapError(
    startScript(sandbox, "start a shell", script, { user: SANDBOX_USER, stdin: true, onStderr }),
    (failure) => Deferred.succeed(lost, failure),
  )
  shell = handle

  const stdout = new PassThrough()
  const exit = yield* Deferred.make<ProcessExit>()
  const end = (description: string): void =>
    Deferred.unsafeDone(exit, Effect.succeed({ succeeded: false, description }))
  const onBroken = ({ message }: RunFailure): void => end(`was lost (${message})`)
  const onLost = (failure: RunFailure): void => {
    Deferred.unsafeDone(lost, Effect.succeed(failure))
    onBroken(failure)
  }
  stdout.once("end", () => end("ended"))
  yield* Scope.addFinalizer(
    scope,
    Effect.promise(() => handle.disconnect()),
  )
  yield* follow(sandbox, spool, handle.pid, stdout).pipe(
    Effect.match({ onSuccess: () => stdout.end(), onFailure: onLost }),
    Effect.interruptible,
    Effect.forkIn(scope),
  )
  return { stdin: inputOf(handle, onBroken), stdout, exited: Deferred.await(exit) }
})
