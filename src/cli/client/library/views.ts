import type { Delta, LogEvent } from "../../../domain/shapes.ts"
import {
  addPage,
  type Board,
  boardOf,
  foldBoard,
  foldSession,
  type LiveSession,
  liveSessionOf,
} from "../../../domain/view/index.ts"
import type { SessionOptions, WatchOptions } from "./drover.ts"
import { DroverError } from "./error.ts"
import type { Operations } from "./methods.ts"

// Feeds the folds from queries and a watch. It needs nothing of Node, so a browser can run it over its own transport.

export interface ViewSource
  extends Pick<Operations, "ps" | "read" | "requestsList" | "queueList" | "usage" | "status" | "whoami"> {
  readonly watch: (options: WatchOptions) => AsyncIterable<LogEvent | Delta>
}

/** A small first page fills a screen at once. */
const FIRST_PAGE_ROWS = 100
const LATER_PAGE_ROWS = 500

/** Begins anew from the queries whenever the log is no longer the one that they were asked of. */
async function* resyncing<View>(follow: () => AsyncIterable<View>): AsyncGenerator<View, void> {
  while (true) {
    try {
      return yield* follow()
    } catch (error) {
      if (!(error instanceof DroverError && error.code === "resync_required")) throw error
    }
  }
}

export const followBoard = (source: ViewSource, signal: AbortSignal | undefined): AsyncGenerator<Board, void> =>
  resyncing(async function* () {
    let board = boardOf(await source.ps({ all: true, limit: FIRST_PAGE_ROWS, signal }))
    yield board
    while (board.nextCursor !== undefined) {
      board = addPage(board, await source.ps({ all: true, limit: LATER_PAGE_ROWS, cursor: board.nextCursor, signal }))
      yield board
    }
    for await (const record of source.watch({ after: board.cursor, pastErasures: true, signal })) {
      const { entries } = board
      board = foldBoard(board, record)
      if (board.entries !== entries) yield board
    }
  })

const loadSession = async (source: ViewSource, options: SessionOptions): Promise<LiveSession> => {
  const { signal } = options
  const [read, { capabilities }] = await Promise.all([source.read(options), source.whoami({ signal })])
  const { sessionId } = read.session
  const [requests, queue, usage] = await Promise.all([
    source.requestsList({ sessionId, signal }),
    source.queueList({ sessionId, includeBodies: capabilities.includes("sessions:queue"), signal }),
    source.usage({ sessionId, signal }),
  ])
  return liveSessionOf({ read, requests, queue, usage })
}

const withMode = async (
  source: ViewSource,
  view: LiveSession,
  signal: AbortSignal | undefined,
): Promise<LiveSession> => {
  try {
    const { authorization } = await source.status({ sessionId: view.session.sessionId, signal })
    return { ...view, authorization }
  } catch (error) {
    // The watch has yet to tell of the erasure, or to deal with the host's absence.
    if (error instanceof DroverError && (error.kind === "not_found" || error.kind === "host_unavailable")) return view
    throw error
  }
}

export const followSession = (source: ViewSource, options: SessionOptions): AsyncGenerator<LiveSession, void> =>
  resyncing(async function* () {
    const { signal } = options
    let view = await loadSession(source, options)
    yield view
    const sessionIds = [view.session.sessionId]
    for await (const record of source.watch({
      sessionIds,
      after: view.cursor,
      deltas: true,
      pastErasures: true,
      signal,
    })) {
      const folded = foldSession(view, record)
      if (folded === view) continue
      view = folded.authorization === undefined ? await withMode(source, folded, signal) : folded
      yield view
      if (view.erased) return
    }
  })
