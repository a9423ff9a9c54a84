import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import { asRefusal, Refusal, refusal } from "../domain/refusal.ts"
import { LogDatabase } from "./database.ts"
import { storageFault } from "./storage-faults.ts"

/** Keeps one commit short, so that readers and agents get their turn. */
const JOBS_PER_BATCH = 256

/** Keeps memory that mirrors the database in step with it. */
export interface Participant {
  readonly committed?: () => void
  readonly rolledBack?: () => void
}

export interface Cell<A> {
  readonly get: () => A
  readonly set: (value: A) => void
  /** Replaces it between transactions, for good. */
  readonly reset: (value: A) => void
}

export interface WriterService {
  /**
   * Runs `work` inside the next group commit, and resumes once that is on disk. Later work in a batch sees earlier work.
   * `work` may throw a `Refusal` before it writes, and may be run again if another job breaks the batch.
   * Interrupting the caller does not take the work back.
   */
  readonly transact: <A>(work: () => A) => Effect.Effect<A, Refusal>
  /** Commits nothing while `work` runs, so that it may write through a connection of its own. Jobs wait. */
  readonly hold: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  readonly isHeld: () => boolean
  readonly join: (participant: Participant) => void
  /** A value in memory that a transaction may replace, and that a rollback puts back. */
  readonly cell: <A>(initial: A) => Cell<A>
}

interface Job {
  readonly work: () => unknown
  readonly resume: (exit: Exit.Exit<unknown, Refusal>) => void
}

const attempt = (job: Job): Exit.Exit<unknown, Refusal> => {
  try {
    return Exit.succeed(job.work())
  } catch (cause) {
    if (cause instanceof Refusal) return Exit.fail(cause)
    throw cause
  }
}

const make = Effect.gen(function* () {
  const db = yield* LogDatabase
  const [begin, commit] = [db.prepare("BEGIN IMMEDIATE"), db.prepare("COMMIT")]
  const participants: Array<Participant> = []
  const waiting: Array<Job> = []
  let holds = 0
  let scheduled: NodeJS.Immediate | undefined

  /** A storage fault fails the whole batch. A bug fails only the job that has it, and the others go again. */
  const abandon = (batch: ReadonlyArray<Job>, culprit: Job | undefined, cause: unknown): void => {
    if (db.inTransaction) db.exec("ROLLBACK")
    for (const participant of participants) participant.rolledBack?.()
    const fault = storageFault(db.name, cause)
    const failed = fault === undefined && culprit !== undefined ? [culprit] : batch
    waiting.unshift(...batch.filter((job) => !failed.includes(job)))
    for (const job of failed) job.resume(Exit.fail(fault ?? asRefusal(cause)))
  }

  const commitBatch = (batch: ReadonlyArray<Job>): void => {
    const results: Array<readonly [Job, Exit.Exit<unknown, Refusal>]> = []
    try {
      begin.run()
      for (const job of batch) results.push([job, attempt(job)])
      commit.run()
    } catch (cause) {
      abandon(batch, batch[results.length], cause)
      return
    }
    for (const participant of participants) participant.committed?.()
    for (const [job, exit] of results) job.resume(exit)
  }

  // An immediate runs after the sockets have been read, so a batch is whatever arrived during the last fsync.
  const schedule = (): void => {
    scheduled ??= setImmediate(() => {
      scheduled = undefined
      if (holds > 0) return
      commitBatch(waiting.splice(0, JOBS_PER_BATCH))
      if (waiting.length > 0) schedule()
    })
  }

  const closing = Exit.fail(refusal("host_closing", "The host is exiting."))
  let open = true
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      open = false
      clearImmediate(scheduled)
      for (const job of waiting.splice(0)) job.resume(closing)
    }),
  )

  return Writer.of({
    transact: <A>(work: () => A) =>
      Effect.async<A, Refusal>((resume) => {
        if (!open) return resume(closing)
        waiting.push({ work, resume: resume as Job["resume"] })
        schedule()
      }),
    hold: (work) =>
      Effect.acquireUseRelease(
        Effect.sync(() => (holds += 1)),
        () => work,
        () =>
          Effect.sync(() => {
            holds -= 1
            if (waiting.length > 0) schedule()
          }),
      ),
    isHeld: () => holds > 0,
    join: (participant) => void participants.push(participant),
    cell: (initial) => {
      let [value, committed] = [initial, initial]
      participants.push({
        committed: () => {
          committed = value
        },
        rolledBack: () => {
          value = committed
        },
      })
      return {
        get: () => value,
        set: (next) => {
          value = next
        },
        reset: (next) => {
          ;[value, committed] = [next, next]
        },
      }
    },
  })
})

export class Writer extends Context.Tag("Writer")<Writer, WriterService>() {
  static readonly layer: Layer.Layer<Writer, never, LogDatabase> = Layer.scoped(Writer, make)
}
