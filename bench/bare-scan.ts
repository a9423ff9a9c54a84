import Sqlite from "better-sqlite3"
import { homeAt } from "../src/host/os/home.ts"

/** The events per second at which a home's log can be read and parsed with nothing else to do. */
export const bareScan = (home: string): number => {
  const db = new Sqlite(homeAt(home).file("log"), { fileMustExist: true })
  const select = db.prepare<[], [string]>("SELECT data, sequence, timestamp, type, sessionId, runId FROM events").raw()
  const start = performance.now()
  let events = 0
  for (const [data] of select.iterate()) if (JSON.parse(data)) events += 1
  const seconds = (performance.now() - start) / 1000
  db.close()
  return events / seconds
}
