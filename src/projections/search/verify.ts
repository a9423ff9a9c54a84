import type { Difference } from "../../domain/operations/administration.ts"
import { comparison } from "../compare.ts"
import { corpora } from "./documents.ts"
import type { SearchIndex } from "./search-index.ts"

/** All but the vectors. Words are compared by how many documents have each, and how often. */
const keyOfTable = {
  sessions: "number",
  items: "id",
  ...Object.fromEntries(corpora.map((corpus) => [`${corpus}_words`, "term"])),
}

/** The steps that compare an index with the one attached to it as `rebuilt`. Each needs both at the same sequence. */
export const indexComparison = (
  live: SearchIndex,
  found: (difference: Difference) => void,
): ReadonlyArray<() => boolean> =>
  Object.entries(keyOfTable).flatMap(([table, key]) => {
    const projection = { name: "search", key: [key] }
    const named = (difference: Difference): void => found({ ...difference, row: `${table} ${difference.row}` })
    return comparison(live.db, { projection, name: `main.${table}` }, { projection, name: `rebuilt.${table}` }, named)
  })
