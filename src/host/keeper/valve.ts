import { pipeline, Transform } from "node:stream"
import * as Effect from "effect/Effect"
import { PIPE_GRACE_MS } from "./runtimes/child-process.ts"
import type { AgentProcess } from "./runtimes/runtime.ts"

/** While it is shut, nothing is read from an agent's processes, and they wait as their pipes fill. */
export class Valve {
  #isShut = false
  readonly #held = new Set<() => void>()

  shut(): void {
    this.#isShut = true
  }

  open(): void {
    this.#isShut = false
    for (const release of [...this.#held]) release()
  }

  /** The same process, with its output behind the valve. What is left in its pipe when it exits is let through. */
  fit(process: AgentProcess): AgentProcess {
    let isDraining = false
    let release: (() => void) | undefined
    const stdout = new Transform({
      transform: (chunk, _encoding, pass) => {
        if (!this.#isShut || isDraining) return pass(null, chunk)
        const letThrough = (): void => {
          this.#held.delete(letThrough)
          release = undefined
          pass(null, chunk)
        }
        release = letThrough
        this.#held.add(letThrough)
      },
    })
    pipeline(process.stdout, stdout, () => {})

    const drained = Effect.async<void>((resume) => {
      if (stdout.readableEnded || (release === undefined && !process.stdout.readableEnded)) return resume(Effect.void)
      const finish = (): void => {
        clearTimeout(grace)
        isDraining = false
        resume(Effect.void)
      }
      const grace = setTimeout(() => setImmediate(finish), PIPE_GRACE_MS)
      stdout.once("end", finish)
      isDraining = true
      release?.()
    })
    return { stdin: process.stdin, stdout, exited: Effect.zipLeft(process.exited, drained) }
  }
}
