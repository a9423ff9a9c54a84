import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Queue from "effect/Queue"
import { Refusal } from "../../../domain/refusal.ts"
import { Client, type ClientOptions } from "../service.ts"
import { DroverError } from "./error.ts"
import type { CallOptions } from "./options.ts"

export type ClientEffect<A> = Effect.Effect<A, Refusal, Client>

/** Hands a batch to the loop that reads, and waits while that is behind. */
type Emit<A> = (batch: ReadonlyArray<A>) => Effect.Effect<void>

/** Runs the client's effects as promises and async iterables, and ends those under way when it is closed. */
export class Bridge {
  readonly #running = new Set<Fiber.Fiber<unknown, unknown>>()
  #closed: DOMException | undefined

  constructor(readonly options: ClientOptions) {}

  #throwIfEnded(signal: AbortSignal | undefined): void {
    signal?.throwIfAborted()
    if (this.#closed !== undefined) throw this.#closed
  }

  #fork<A>(work: ClientEffect<A>, signal: AbortSignal | undefined): Fiber.RuntimeFiber<A, Refusal> {
    this.#throwIfEnded(signal)
    const fiber = Effect.runFork(Effect.provideService(work, Client, { options: this.options, refused: undefined }))
    const interrupt = (): void => fiber.unsafeInterruptAsFork(fiber.id())
    signal?.addEventListener("abort", interrupt)
    this.#running.add(fiber)
    fiber.addObserver(() => {
      signal?.removeEventListener("abort", interrupt)
      this.#running.delete(fiber)
    })
    return fiber
  }

  async promise<A>(work: ClientEffect<A>, { signal, key }: CallOptions): Promise<A> {
    const fiber = this.#fork(work, signal)
    const exit = await new Promise<Exit.Exit<A, Refusal>>((resolve) => fiber.addObserver(resolve))
    if (Exit.isSuccess(exit)) return exit.value
    this.#throwIfEnded(signal)
    // Anything but a refusal is the caller's own, such as what its `onProgress` threw.
    const failure = Cause.squash(exit.cause)
    throw failure instanceof Refusal ? new DroverError(failure, key) : failure
  }

  async *iterate<A>(produce: (emit: Emit<A>) => ClientEffect<void>, options: CallOptions): AsyncGenerator<A, void> {
    const batches = Effect.runSync(Queue.bounded<Exit.Exit<ReadonlyArray<A> | undefined, Refusal>>(1))
    const producing = produce((batch) => Effect.asVoid(batches.offer(Exit.succeed(batch)))).pipe(
      Effect.as(undefined),
      Effect.exit,
      Effect.flatMap((end) => batches.offer(end)),
    )
    const producer = this.#fork(producing, options.signal)
    try {
      while (true) {
        const batch = await this.promise(Effect.flatten(batches.take), options)
        if (batch === undefined) return
        for (const value of batch) {
          yield value
          this.#throwIfEnded(options.signal)
        }
      }
    } finally {
      await Effect.runPromise(Fiber.interrupt(producer))
    }
  }

  /** Nothing is cut short when a loop with no end of its own is closed, so it ends without an error. */
  async *untilClosed<A>(endless: AsyncIterable<A>): AsyncGenerator<A, void> {
    this.#throwIfEnded(undefined)
    try {
      yield* endless
    } catch (error) {
      if (error !== this.#closed) throw error
    }
  }

  async close(): Promise<void> {
    this.#closed ??= new DOMException("The client is closed.", "AbortError")
    await Effect.runPromise(Fiber.interruptAll([...this.#running]))
  }
}
