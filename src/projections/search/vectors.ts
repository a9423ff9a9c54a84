import type { Database, Statement } from "better-sqlite3"
import type { Corpus } from "./documents.ts"

/** So many of the documents whose signs agree best with the query's are then measured exactly. */
const CANDIDATES = 1000

const FIRST_CAPACITY_ROWS = 1024

export interface Neighbour {
  readonly id: number
  /** The cosine. */
  readonly similarity: number
}

/** A byte for each dimension, and its sign, which is stored twice. */
export const vectorBytes = (dimensions: number): number => dimensions * (1 + 2 / 8)

const signsOf = (vector: Float32Array): Int32Array => {
  const signs = new Int32Array(Math.ceil(vector.length / 32))
  vector.forEach((value, index) => {
    if (value > 0) signs[index >> 5] = (signs[index >> 5] ?? 0) | (1 << (index & 31))
  })
  return signs
}

const bitCount = (word: number): number => {
  const pairs = word - ((word >>> 1) & 0x55555555)
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333)
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24
}

/** A byte for each dimension. The scale is dropped, since a cosine does not depend on it. */
const quantize = (vector: Float32Array): Int8Array => {
  const largest = Math.max(...vector.map(Math.abs)) || 1
  return Int8Array.from(vector, (value) => Math.round((value / largest) * 127))
}

const cosine = (unit: Float32Array, stored: Buffer): number => {
  const vector = new Int8Array(stored.buffer, stored.byteOffset, stored.length)
  let product = 0
  let squares = 0
  for (let index = 0; index < vector.length; index += 1) {
    const value = vector[index] ?? 0
    product += value * (unit[index] ?? 0)
    squares += value * value
  }
  return squares && product / Math.sqrt(squares)
}

const bytesOf = (array: Int8Array | Int32Array): Buffer => Buffer.from(array.buffer)

/** One bit for each dimension of every vector, side by side in memory, so that all of them can be compared at once. */
class SignMatrix {
  readonly ids: Array<number> = []
  readonly rowOf = new Map<number, number>()
  #bytes = new Uint8Array(0)
  #rowBytes = 0

  set(id: number, signs: Uint8Array): void {
    const row = this.rowOf.get(id) ?? this.ids.push(id) - 1
    this.rowOf.set(id, row)
    this.#rowBytes = signs.length
    if (this.#bytes.length < (row + 1) * signs.length) {
      const grown = new Uint8Array(Math.max(2 * row, FIRST_CAPACITY_ROWS) * signs.length)
      grown.set(this.#bytes)
      this.#bytes = grown
    }
    this.#bytes.set(signs, row * signs.length)
  }

  /** The last row fills the gap. */
  delete(id: number): void {
    const row = this.rowOf.get(id)
    if (row === undefined) return
    this.rowOf.delete(id)
    const moved = this.ids.pop()
    if (moved === undefined || moved === id) return
    const from = this.ids.length * this.#rowBytes
    this.#bytes.copyWithin(row * this.#rowBytes, from, from + this.#rowBytes)
    this.ids[row] = moved
    this.rowOf.set(moved, row)
  }

  closest(query: Int32Array, accepts: (id: number) => boolean): ReadonlyArray<number> {
    const { ids } = this
    const signs = new Int32Array(this.#bytes.buffer)
    const width = query.length
    const idsAtDistance = Array.from({ length: 32 * width + 1 }, (): Array<number> => [])
    let farthest = 32 * width
    let kept = 0
    for (let row = 0; row < ids.length; row += 1) {
      const id = ids[row] ?? 0
      if (!accepts(id)) continue
      let distance = 0
      for (let word = 0; word < width; word += 1)
        distance += bitCount((signs[row * width + word] ?? 0) ^ (query[word] ?? 0))
      if (distance > farthest) continue
      idsAtDistance[distance]?.push(id)
      kept += 1
      while (kept - (idsAtDistance[farthest]?.length ?? 0) >= CANDIDATES) kept -= idsAtDistance[farthest--]?.length ?? 0
    }
    return idsAtDistance.flatMap((group) => group.sort((a, b) => b - a)).slice(0, CANDIDATES)
  }
}

/** The vectors of one corpus. Their signs are loaded only once a search needs them. */
export class Vectors {
  #loaded: SignMatrix | undefined
  readonly #table: string
  readonly #select: Statement<[number], Buffer>
  readonly #insert: Statement<[number, Buffer, Buffer]>
  readonly #delete: Statement<[number, number], number>

  constructor(
    private readonly db: Database,
    corpus: Corpus,
  ) {
    const table = `${corpus}_vectors`
    this.#table = table
    this.#select = db.prepare<[number], Buffer>(`SELECT vector FROM ${table} WHERE id = ?`).pluck()
    this.#insert = db.prepare(`INSERT OR REPLACE INTO ${table} VALUES (?, ?, ?)`)
    this.#delete = db
      .prepare<[number, number], number>(`DELETE FROM ${table} WHERE id BETWEEN ? AND ? RETURNING id`)
      .pluck()
  }

  get #matrix(): SignMatrix {
    if (this.#loaded !== undefined) return this.#loaded
    const matrix = new SignMatrix()
    const rows = this.db.prepare<[], [number, Buffer]>(`SELECT id, signs FROM ${this.#table}`).raw()
    for (const [id, signs] of rows.iterate()) matrix.set(id, signs)
    this.#loaded = matrix
    return matrix
  }

  get ids(): ReadonlyArray<number> {
    return this.#matrix.ids
  }

  has(id: number): boolean {
    return this.#matrix.rowOf.has(id)
  }

  put(id: number, vector: Float32Array): void {
    const signs = bytesOf(signsOf(vector))
    this.#insert.run(id, signs, bytesOf(quantize(vector)))
    this.#loaded?.set(id, signs)
  }

  delete(first: number, last = first): void {
    for (const id of this.#delete.all(first, last)) this.#loaded?.delete(id)
  }

  clear(): void {
    this.db.exec(`DELETE FROM ${this.#table}`)
    this.#loaded = undefined
  }

  /** The accepted documents that are nearest to a vector of length 1, nearest first. */
  nearest(query: Float32Array, accepts: (id: number) => boolean): ReadonlyArray<Neighbour> {
    return this.#matrix
      .closest(signsOf(query), accepts)
      .map((id) => ({ id, similarity: cosine(query, this.#select.get(id) ?? Buffer.alloc(0)) }))
      .sort((a, b) => b.similarity - a.similarity || b.id - a.id)
  }
}
