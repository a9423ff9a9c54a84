export interface ConnectOptions {
  /** By default `DROVER_HOME`, or else `~/.drover`. */
  readonly home?: string | undefined
  /** Act as this profile. By default `DROVER_PROFILE`, or else the owner. */
  readonly profile?: string | undefined
  /** Where the profile's credential is, if not in the home's store. */
  readonly credentialFile?: string | undefined
  /** Stands in for `process.env`: it gives those defaults, and the owner's agents and a new host inherit it. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined
  /** With `false`, a call throws `host_not_running` rather than start the host. */
  readonly start?: boolean | undefined
  /** Gives up connecting. It has no bearing on later calls. */
  readonly signal?: AbortSignal | undefined
}

/** What every call takes beside its own input. */
export interface CallOptions {
  /** Makes a change safe to repeat, also from another process. Without it, each call that needs a key makes its own. */
  readonly key?: string | undefined
  /** Ends the call, which then throws the signal's reason. It cancels no run, and undoes no command that was sent. */
  readonly signal?: AbortSignal | undefined
}

/** What the outcome of every command has. */
export interface Receipt {
  readonly key: string
  /** The command was carried out earlier under this key, and this is its first outcome. */
  readonly replayed: boolean
}

/** For work that tells how far it is. */
export interface ProgressOptions<Progress> extends CallOptions {
  readonly onProgress?: ((progress: Progress) => void) | undefined
}
