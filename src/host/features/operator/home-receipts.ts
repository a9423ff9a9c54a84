import { existsSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import Sqlite, { type Database } from "better-sqlite3"
import { owner } from "../../../domain/authority.ts"
import { using } from "../../../eventlog/backup.ts"
import { receiptsIn } from "../../../eventlog/receipts.ts"
import { drawingOn, reserveBeside } from "../../../eventlog/reserve.ts"
import { fingerprint } from "../../os/digest.ts"
import type { HomeService } from "../../os/home.ts"

// Stopping, backing up and restoring need no host, and a restore replaces the log. So their receipts have a file of their own.

const SCHEMA = `CREATE TABLE IF NOT EXISTS receipts (
  caller TEXT NOT NULL, key TEXT NOT NULL, hash TEXT NOT NULL, pending INTEGER NOT NULL, outcome TEXT NOT NULL,
  PRIMARY KEY (caller, key)) STRICT, WITHOUT ROWID`

/** A pending receipt names the file that was about to be put in place. */
interface Stored<Outcome> {
  readonly outcome: Outcome
  readonly destination?: string
  readonly inode?: string
}

export interface HomeReceipt<Outcome> {
  /** The first outcome under the key. Throws a refusal if the key was another command's. */
  readonly earlier: () => Outcome | undefined
  readonly store: (outcome: Outcome) => void
  /** For a command that ends by moving `draft` to `destination`. Even after a crash, it counts as done just if that happened. */
  readonly storeAround: (outcome: Outcome, draft: string, destination: string, move: () => void) => void
}

const inodeOf = (file: string): string | undefined =>
  statSync(file, { bigint: true, throwIfNoEntry: false })?.ino.toString()

/** Without a key there is nothing to remember. */
export const homeReceipt = <Outcome>(
  home: HomeService,
  key: string | undefined,
  identity: unknown,
): HomeReceipt<Outcome> => {
  if (key === undefined) return { earlier: () => undefined, store: () => {}, storeAround: (_, __, ___, move) => move() }
  const file = join(home.path, "receipts.db")
  const receiptKey = { caller: owner.id, key }
  const hash = fingerprint(identity)

  const inFile = <A>(use: (db: Database) => A): A =>
    drawingOn(reserveBeside(home.file("log")), () => {
      writeFileSync(file, "", { flag: "a", mode: 0o600 })
      return using(new Sqlite(file), (db) => use(db.exec(SCHEMA)))
    })
  const put = (outcome: Stored<Outcome>, pending: boolean): void =>
    inFile((db) => receiptsIn(db).store(receiptKey, hash, { outcome, pending }))

  return {
    earlier: () => {
      const receipt = existsSync(file)
        ? inFile((db) => receiptsIn(db).find<Stored<Outcome>>(receiptKey, hash))
        : undefined
      if (receipt === undefined) return undefined
      const { outcome, destination, inode } = receipt.outcome
      return destination === undefined || inodeOf(destination) === inode ? outcome : undefined
    },
    store: (outcome) => put({ outcome }, false),
    storeAround: (outcome, draft, destination, move) => {
      put({ outcome, destination, inode: inodeOf(draft) }, true)
      move()
      put({ outcome }, false)
    },
  }
}
