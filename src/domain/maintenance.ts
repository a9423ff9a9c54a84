// The tasks of the host's entry point. They work on the home's files, so they need no host that answers.

export interface BackupResult {
  readonly file: string
  readonly headSequence: number
  readonly bytes: number
}

export interface RestoreResult {
  readonly file: string
  readonly headSequence: number
  /** The folder that holds the log which was replaced. */
  readonly replaced: string | undefined
}

export interface StopResult {
  /** It is null where no host was running. */
  readonly pid: number | null
}

interface Keyed {
  readonly key: string | undefined
}

export interface Replayable {
  readonly replayed: boolean
}

export interface Finding {
  readonly status: "ok" | "warning" | "problem"
  /** What was found and, unless all is well, the fix. */
  readonly message: string
}

export interface Check extends Finding {
  readonly name: string
}

export interface EntryTasks {
  /** `isRevival` is for a host that a keeper starts, and nobody has asked for. */
  readonly serve: {
    readonly input: { readonly foreground: boolean; readonly isRevival?: boolean }
    readonly result: object
  }
  readonly backup: {
    readonly input: { readonly file: string; readonly overwrite: boolean } & Keyed
    readonly result: BackupResult & Replayable
  }
  readonly restore: { readonly input: { readonly file: string } & Keyed; readonly result: RestoreResult & Replayable }
  /** A stop that no host answered. It uses up its key, and with `force` ends a frozen host and what a dead one left. */
  readonly stop: {
    readonly input: { readonly force: boolean; readonly isFrozen: boolean } & Keyed
    readonly result: StopResult & Replayable
  }
  readonly doctor: {
    readonly input: { readonly directory: string }
    readonly result: { readonly checks: ReadonlyArray<Check> }
  }
}

/** The entry point's one argument, as JSON. */
export type Invocation = {
  [Task in keyof EntryTasks]: { readonly home: string; readonly task: Task } & EntryTasks[Task]["input"]
}[keyof EntryTasks]
