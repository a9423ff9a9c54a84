export interface Options {
  /** The size of the large home. */
  readonly sessions: number
  readonly seed: number
  readonly soakMinutes: number
}

/** Cells by the headings of their columns. */
export type Row = Readonly<Record<string, string | undefined>>

export type Table = ReadonlyArray<Row>

/** One part of the benchmark. It throws if a result is wrong, and registers what it starts with `onCleanUp`. */
export type Section = (options: Options) => Promise<ReadonlyArray<Table>>
