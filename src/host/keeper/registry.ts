import { mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Either from "effect/Either"
import type { SessionId } from "../../domain/ids.ts"
import { homeFiles } from "../../domain/protocol.ts"
import { namesIn } from "../os/folders.ts"
import type { HomeService } from "../os/home.ts"
import type { ProcessIdentity } from "../os/process-table.ts"
import { isLiving } from "../os/process-table.ts"

// Each keeper has a note and a socket in the home, by which the next host finds it. A note holds no secret, and is not synced,
// because a power cut ends the keepers too.

export interface KeeperNote extends ProcessIdentity {
  readonly keeperId: string
  readonly sessionId: SessionId
  /** The home's inode. A copy of the home has the notes too, and the keepers are not the copy's. */
  readonly home: number
  readonly createdMs: number
}

const noteFile = (home: HomeService, keeperId: string): string => join(home.file("keepers"), `${keeperId}.json`)

/** It is relative to the home, where hosts and keepers work, because a socket's whole path may be too long. */
export const socketOf = (keeperId: string): string => join(homeFiles.keepers, `${keeperId}.sock`)

/** The named pipes through which its agent calls Drover's tools. */
export const toolsFolderOf = (home: HomeService, keeperId: string): string =>
  join(home.file("keepers"), `${keeperId}.tools`)

export const register = (home: HomeService, note: Omit<KeeperNote, "home" | "createdMs">): void => {
  mkdirSync(home.file("keepers"), { recursive: true, mode: 0o700 })
  const content: KeeperNote = { ...note, home: statSync(home.path).ino, createdMs: Date.now() }
  writeFileSync(noteFile(home, note.keeperId), JSON.stringify(content))
}

export const unregister = (home: HomeService, keeperId: string): void => {
  for (const file of [noteFile(home, keeperId), join(home.path, socketOf(keeperId)), toolsFolderOf(home, keeperId)])
    rmSync(file, { recursive: true, force: true })
}

/** This home's keepers that are alive, the oldest first. */
export const livingKeepers = (home: HomeService): ReadonlyArray<KeeperNote> =>
  namesIn(home.file("keepers"))
    .filter((name) => name.endsWith(".json"))
    .flatMap((name) => {
      const read = (): KeeperNote => JSON.parse(readFileSync(join(home.file("keepers"), name), "utf8"))
      const note = Either.getOrUndefined(Either.try(read))
      return note?.home === statSync(home.path).ino && isLiving(note) ? note : []
    })
    .sort((a, b) => a.createdMs - b.createdMs)

/** Removes all but the files of these keepers. */
export const sweep = (home: HomeService, kept: ReadonlyArray<KeeperNote>): void => {
  for (const name of namesIn(home.file("keepers"))) {
    if (!kept.some(({ keeperId }) => name.startsWith(`${keeperId}.`)))
      rmSync(join(home.file("keepers"), name), { recursive: true, force: true })
  }
}

/** The first line on a connection to a keeper. */
export interface Introduction {
  readonly type: "introduction"
  /** The owner's secret, which only this home's host can have read. The host that started the keeper needs none. */
  readonly secret: string | undefined
  /** How to start a host like this one. */
  readonly command: ReadonlyArray<string>
  /** How long to leave that to a service manager. */
  readonly patienceMs: number
  /** The keepers of one host elect the one that starts the next. */
  readonly election: string
}
