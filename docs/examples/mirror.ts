import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import {
  addEarlierItems,
  type Cursor,
  connect,
  DroverError,
  foldSession,
  type LiveSession,
  liveSessionOf,
} from "drover"

// Usage: tsx mirror.ts COPY.json [--no-follow]
//
// Keeps a copy of every session, with its transcript, requests, queue and usage. The cursor is saved in the same file
// as the copy, in one rename, so after a kill the two still agree and no event is missed or applied twice.

interface Copy {
  cursor?: Cursor
  readonly sessions: Record<string, LiveSession>
}

const SAVE_DELAY_MS = 100
const PAGE_ITEMS = 100

const [file = "copy.json", ...flags] = process.argv.slice(2)
const drover = await connect()

/** The session as it is now. The fold passes over the events that this already holds. */
const load = async (sessionId: string): Promise<LiveSession> => {
  let session = liveSessionOf({
    read: await drover.read({ sessionId }),
    requests: await drover.requestsList({ sessionId }),
    queue: await drover.queueList({ sessionId, includeBodies: true }),
    usage: await drover.usage({ sessionId }),
  })
  while (session.transcript.firstOrder > 1) {
    const around = session.transcript.firstOrder - 1
    session = addEarlierItems(session, await drover.items({ sessionId, around, limit: PAGE_ITEMS }))
  }
  return session
}

const hasCode = (error: unknown, code: DroverError["code"]): boolean =>
  error instanceof DroverError && error.code === code

const keepUp = async (copy: Copy): Promise<void> => {
  let saving: NodeJS.Timeout | undefined
  const save = (): void => {
    clearTimeout(saving)
    saving = undefined
    writeFileSync(`${file}.new`, JSON.stringify(copy), { flush: true })
    renameSync(`${file}.new`, file)
  }
  const from = copy.cursor ? { after: copy.cursor } : { afterSequence: 0 }
  try {
    for await (const event of drover.watch({ ...from, pastErasures: true, follow: !flags.includes("--no-follow") })) {
      const session = event.sessionId && copy.sessions[event.sessionId]
      if (event.type === "session.erased") delete copy.sessions[event.sessionId]
      else if (session) copy.sessions[session.session.sessionId] = foldSession(session, event)
      else if (event.type === "session.created") {
        try {
          copy.sessions[event.sessionId] = await load(event.sessionId)
        } catch (error) {
          // It has been erased since.
          if (!hasCode(error, "session_not_found")) throw error
        }
      }
      copy.cursor = event.cursor
      saving ??= setTimeout(save, SAVE_DELAY_MS)
    }
  } finally {
    save()
  }
}

try {
  await keepUp(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { sessions: {} })
} catch (error) {
  if (!hasCode(error, "resync_required")) throw error
  // The cursor is not from this log, so neither is the copy.
  await keepUp({ sessions: {} })
}
await drover.close()
