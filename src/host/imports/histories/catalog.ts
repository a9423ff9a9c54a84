import type { HistorySource } from "../../../domain/history-sources.ts"
import type { HistoryReader } from "../source.ts"

export const historyReaders: Readonly<Record<HistorySource, HistoryReader>> = {} as never
