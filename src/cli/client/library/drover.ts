import type { CallerEnvironment, Delta, InputOf, LogEvent, OutcomeOf, WaitSnapshot } from "../../../domain/shapes.ts"
import type { Board, LiveSession } from "../../../domain/view/index.ts"
import type { Operations } from "./methods.ts"
import type { CallOptions, Receipt } from "./options.ts"

export interface TaskInput extends CallOptions, Pick<CallerEnvironment, "connection" | "allowHostDocker"> {
  readonly task: string
  /** Paths of files. */
  readonly attachments?: ReadonlyArray<string> | undefined
  /** Further variables for the agent. Only the owner may give them. */
  readonly env?: Readonly<Record<string, string>> | undefined
}

export interface RunInput extends TaskInput, Omit<InputOf<"launch">, "message" | "environment" | "directory"> {
  /** Where the agent works. By default the working directory. */
  readonly directory?: string | undefined
}

export interface ResumeInput extends TaskInput, Omit<InputOf<"message">, "message" | "environment"> {}

export interface RunWaitOptions extends Pick<CallOptions, "signal"> {
  /** Waits on while a request is pending, for someone else to answer it. */
  readonly untilEnd?: boolean | undefined
  /** After this long the state is `timeout`, and the run goes on. */
  readonly timeoutMs?: number | undefined
}

/** A task that the host has accepted. It goes on whatever becomes of this program. */
export interface Run extends Receipt, Pick<OutcomeOf<"message">, "sessionId" | "runId" | "inputId" | "afterSequence"> {
  /** Waits until the run ends or needs input. A run that fails is a `state`, and throws nothing. */
  wait(options?: RunWaitOptions): Promise<WaitSnapshot>
  /** Cancels the run, or withdraws it while it is queued. One that has ended is left as it is. */
  cancel(options?: Pick<CallOptions, "signal">): Promise<void>
}

export interface WatchOptions extends InputOf<"watch">, Pick<CallOptions, "signal"> {
  /** Only events of these types. */
  readonly types?: ReadonlyArray<LogEvent["type"]> | undefined
}

export interface SessionOptions extends Pick<InputOf<"read">, "sessionId" | "limit">, Pick<CallOptions, "signal"> {}

/** A client of one home, as one caller. */
export interface Drover extends Operations {
  /** The home's absolute path. */
  readonly home: string
  /** Starts a session and its first run, as `drover run --detach` does. */
  run(input: RunInput): Promise<Run>
  /** Gives a session its next task, which waits behind any run that is active. */
  resume(input: ResumeInput): Promise<Run>
  /**
   * Gives each event after a cursor once and in order, through crashes and restarts of the host. Without a cursor it
   * begins when the loop does. It throws `resync_required` for a cursor that this log cannot go on from.
   */
  watch(options?: WatchOptions & { readonly deltas?: false | undefined }): AsyncIterableIterator<LogEvent>
  /** With `deltas`, it also gives text as it streams. */
  watch(options: WatchOptions): AsyncIterableIterator<LogEvent | Delta>
  /** Gives the board of all sessions, and again whenever it changes. */
  board(options?: Pick<CallOptions, "signal">): AsyncIterableIterator<Board>
  /** Gives one session with its latest `limit` items, and again whenever it changes, until it is erased. */
  session(options: SessionOptions): AsyncIterableIterator<LiveSession>
  /** Ends this client's calls, so that the process can exit. Loops that follow the log just end. Runs go on. */
  close(): Promise<void>
}
