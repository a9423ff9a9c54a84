import type { Bulletin } from "../../domain/decisions/bulletins.ts"
import { limits } from "../../domain/limits.ts"
import type { Delta } from "../../domain/operations/views.ts"
import type { WireToHost } from "./protocol.ts"
import type { Valve } from "./valve.ts"

const BULLETIN_OVERHEAD_BYTES = 256

interface Unacknowledged {
  readonly position: number
  readonly bulletins: ReadonlyArray<Bulletin>
  readonly bytes: number
}

const isBulletin = (entry: Bulletin | Delta): entry is Bulletin => "type" in entry

/** Carries bulletins to whichever host is attached, and keeps each until a log has it. */
export class Frames {
  sent = 0
  acknowledged = 0
  #wire: WireToHost | undefined
  #waiting: Array<Unacknowledged> = []
  #waitingBytes = 0
  #entries: Array<Bulletin | Delta> = []
  #entryBytes = 0

  /** The valve is shut while too much waits. */
  constructor(private readonly valve: Valve) {}

  get isSettled(): boolean {
    return this.#waiting.length === 0 && !this.#entries.some(isBulletin)
  }

  post(bulletin: Bulletin, textLength = 0): void {
    this.#add(bulletin)
    this.#entryBytes += textLength + BULLETIN_OVERHEAD_BYTES
  }

  live(delta: Delta): void {
    const last = this.#entries.at(-1)
    if (last === undefined || isBulletin(last) || last.itemId !== delta.itemId) this.#add(delta)
    else this.#entries[this.#entries.length - 1] = { ...last, text: last.text + delta.text }
  }

  /** What an agent says in one breath goes into one frame, and so into one commit. */
  #add(entry: Bulletin | Delta): void {
    if (this.#entries.push(entry) === 1) setImmediate(() => this.flush())
  }

  flush(): void {
    const entries = this.#entries.splice(0)
    if (entries.length === 0) return
    const bulletins = entries.filter(isBulletin)
    if (bulletins.length > 0) {
      this.sent += 1
      this.#waiting.push({ position: this.sent, bulletins, bytes: this.#entryBytes })
      this.#waitingBytes += this.#entryBytes
      this.#entryBytes = 0
    }
    this.#wire?.send({ type: "frame", position: bulletins.length > 0 ? this.sent : undefined, entries })
    if (this.#waitingBytes > limits.unacknowledgedBytes) this.valve.shut()
  }

  acknowledge(position: number): void {
    const firstLeft = this.#waiting.findIndex((frame) => frame.position > position)
    for (const { bytes } of this.#waiting.splice(0, firstLeft === -1 ? this.#waiting.length : firstLeft))
      this.#waitingBytes -= bytes
    this.acknowledged = Math.max(this.acknowledged, Math.min(position, this.sent))
    if (this.#waitingBytes <= limits.unacknowledgedBytes) this.valve.open()
  }

  /** Sends again all that the new host's log lacks. */
  attach(wire: WireToHost, position: number): void {
    this.#wire = wire
    this.acknowledge(position)
    for (const frame of this.#waiting) wire.send({ type: "frame", position: frame.position, entries: frame.bulletins })
  }

  detach(): void {
    this.#wire = undefined
  }
}
