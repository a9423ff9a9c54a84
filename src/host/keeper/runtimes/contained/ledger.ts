import { readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type Refusal, refusal } from "../../../../domain/refusal.ts"
import { fingerprint } from "../../../os/digest.ts"
import { writeDurably } from "../../../os/durable-files.ts"
import { namesIn } from "../../../os/folders.ts"
import type { HomeService } from "../../../os/home.ts"
import type { RunFailure } from "../../run-failure.ts"
import type { Leftover } from "../runtime.ts"
import { onDisk } from "../scratch.ts"

export const HOME_LABEL = "drover.home"
export const SESSION_LABEL = "drover.session"

/** It follows the home's path, so that a host in a copy of the home leaves the original's containers alone. */
export const labelOf = (home: HomeService): string => fingerprint(home.path)

export const readRecord = <Entry>(file: string): Entry | undefined =>
  Either.getOrUndefined(Either.try((): Entry => JSON.parse(readFileSync(file, "utf8"))))

export const writeRecord = (file: string, entry: unknown): Effect.Effect<void, RunFailure> =>
  onDisk(`write ${file}`, () => writeDurably(file, JSON.stringify(entry)))

/** A set of notes that outlives the host. They hold no secret. */
export interface Ledger<Entry> {
  readonly add: (entry: Entry) => Effect.Effect<void, RunFailure>
  readonly remove: (entry: Entry) => void
  readonly entries: () => ReadonlyArray<Entry>
}

export const ledger = <Entry>(home: HomeService, name: string): Ledger<Entry> => {
  const folder = join(home.file("runtimes"), name, labelOf(home))
  const fileOf = (entry: Entry): string => join(folder, `${fingerprint(entry)}.json`)
  return {
    add: (entry) => writeRecord(fileOf(entry), entry),
    remove: (entry) => rmSync(fileOf(entry), { force: true }),
    entries: () =>
      namesIn(folder)
        .filter((file) => file.endsWith(".json"))
        .flatMap((file) => readRecord<Entry>(join(folder, file)) ?? []),
  }
}

export const asUnavailable = ({ message }: RunFailure): Refusal => refusal("runtime_unavailable", message)

/** An engine or service is noted once for each way of reaching it. A way can lapse, so it fails only if all of them do. */
export const gather = Effect.fnUntraced(function* <Way>(
  used: Ledger<Way>,
  list: (way: Way) => Effect.Effect<ReadonlyArray<Leftover>, RunFailure>,
): Effect.fn.Return<ReadonlyArray<Leftover>, Refusal> {
  const [[failure], lists] = yield* Effect.partition(used.entries(), list)
  if (failure !== undefined && lists.length === 0) return yield* asUnavailable(failure)
  return [...new Map(lists.flat().map((leftover) => [leftover.id, leftover])).values()]
})
