import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import { asRefusal, Refusal, refusal } from "../domain/refusal.ts"
import { LogDatabase } from "./database.ts"
import { Reserve } from "./reserve.ts"
import { isDiskFull, storageFault } from "./storage-faults.ts"

/** Keeps one commit short, so that readers and agents get their turn. */
const JOBS_PER_BATCH = 256

/** Keeps memory that mirrors the database in step with it. */
export interface Participant {
  readonly committed?: () => void
  readonly rolledBack?: () => void
}

export interface TransactionalCell<A> {
  readonly get: () => A
  readonly set: (value: A) => void
  /** Replaces it between transactions, for good. */
  readonly reset: (value: A) => void
}

/** Work that stops something is urgent: on a full disk it gets the reserve's room, which no other work does. */
export type Urgency = "ordinary" | "urgent"

export interface WriterService {
  /**
   * Runs `work` inside the next group commit, and resumes once that is on disk. Later work in a batch sees earlier work.
   * If `work` throws, nothing that it wrote is kept. It may be run again if another job breaks the batch.
   * Interrupting the caller does not take the work back.
   */
  readonly transact: <A>(work: () => A, urgency?: Urgency) => Effect.Effect<A, Refusal>
  /** Commits nothing while `work` runs, so that it may write through a connection of its own. Jobs wait. */
  readonly hold: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  readonly isHeld: () => boolean
  readonly join: (participant: Participant) => void
  /** A value in memory that a transaction may replace, and that a rollback puts back. */
  readonly cell: <A>(initial: A) => TransactionalCell<A>
}

interface Job {
  readonly work: () => unknown
  readonly urgency: Urgency
  readonly resume: (exit: Exit.Exit<unknown, Refusal>) => void
}

const make = Effect.gen(function* () {
  const db = yield* LogDatabase
  const reserve = yield* Reserve
  const begin = db.prepare("BEGIN IMMEDIATE")
  const commit = db.prepare("COMMIT")
  const selectChanges = db.prepare<[], number>("SELECT total_changes()").pluck()
  const participants: Array<Participant> = []
  const waiting: Array<Job> = []
  let holds = 0
  let scheduled: NodeJS.Immediate | undefined

  let cellWrites = 0
  const writeCount = (): number => Number(selectChanges.get()) + cellWrites

  /** A refusal that came before any write leaves the batch whole, which spares every job a savepoint. */
  const attempt = (job: Job): Exit.Exit<unknown, Refusal> => {
    const writesBefore = writeCount()
    try {
      return Exit.succeed(job.work())
    } catch (cause) {
      if (cause instanceof Refusal && writeCount() === writesBefore) return Exit.fail(cause)
      throw cause
    }
  }

  /** A storage fault fails the whole batch. A bug or a late refusal fails only its own job, and the others go again. */
  const abandon = (batch: ReadonlyArray<Job>, culprit: Job | undefined, cause: unknown): void => {
    const fault = storageFault(db.name, cause)
    const failed = fault === undefined && culprit !== undefined ? [culprit] : batch
    waiting.unshift(...batch.filter((job) => !failed.includes(job)))
    for (const job of failed) job.resume(Exit.fail(fault ?? asRefusal(cause)))
  }

  const commitBatch = (batch: ReadonlyArray<Job>, mayUseReserve = true): void => {
    const results: Array<readonly [Job, Exit.Exit<unknown, Refusal>]> = []
    try {
      begin.run()
      for (const job of batch) results.push([job, attempt(job)])
      commit.run()
    } catch (cause) {
      if (db.inTransaction) db.exec("ROLLBACK")
      for (const participant of participants) participant.rolledBack?.()
      const urgent = mayUseReserve && isDiskFull(cause) ? batch.filter(({ urgency }) => urgency === "urgent") : []
      if (urgent.length > 0) commitFromReserve(urgent)
      abandon(
        batch.filter((job) => !urgent.includes(job)),
        urgent.length > 0 ? undefined : batch[results.length],
        cause,
      )
      return
    }
    for (const participant of participants) participant.committed?.()
    for (const [job, exit] of results) job.resume(exit)
  }

  /** The room is taken back at once, before whatever filled the disk gets it. */
  const commitFromReserve = (batch: ReadonlyArray<Job>): void => {
    reserve.release()
    commitBatch(batch, false)
    reserve.refill()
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
    transact: <A>(work: () => A, urgency: Urgency = "ordinary") =>
      Effect.async<A, Refusal>((resume) => {
        if (!open) return resume(closing)
        waiting.push({ work, urgency, resume: resume as Job["resume"] })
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
      let value = initial
      let committed = initial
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
          cellWrites += 1
        },
        reset: (next) => {
          value = next
          committed = next
        },
      }
    },
  })
})

export class Writer extends Context.Tag("Writer")<Writer, WriterService>() {
  static readonly layer: Layer.Layer<Writer, never, LogDatabase> = Layer.scoped(Writer, make)
}
