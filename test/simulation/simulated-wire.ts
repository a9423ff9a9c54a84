/** A sound process may be slow, but it reads its socket long before anyone gives up on it. */
const LONGEST_DELAY_MS = 5000

/** One direction of a connection. Messages pass through JSON, and arrive in order or not at all. */
class Pipe {
  lines = []
  /** The reader hears of it after the last line. */
  isEnded = false
  /** Nothing more is read. */
  isDone = false
  heldUntilMs = 0

  write(message) {
    if (!this.isEnded && !this.isDone) this.lines.push(JSON.stringify(message))
  }

  /** What a dying writer had not got out yet is lost. */
  cut(chance) {
    if (!this.isEnded) this.lines.length = chance.below(this.lines.length + 1)
    this.isEnded = true
  }

  get isWaiting() {
    return !this.isDone && this.reader !== undefined && (this.lines.length > 0 || this.isEnded)
  }

  deliver(count) {
    for (let left = count; left > 0 && this.isWaiting; left -= 1) {
      if (this.lines.length > 0) this.reader.onMessage(JSON.parse(this.lines.shift()))
      else {
        this.isDone = true
        this.reader.onClose()
      }
    }
  }
}

const endOf = (outgoing, incoming) => ({
  send: (message) => outgoing.write(message),
  listen: (onMessage, onClose) => {
    incoming.reader = { onMessage, onClose }
  },
  close: () => {
    outgoing.isEnded = true
    incoming.isEnded = true
    incoming.lines.length = 0
  },
})

/** A connection between a host and a keeper, which delivers only when the simulation says so. */
export class SimulatedWire {
  toKeeper = new Pipe()
  toHost = new Pipe()
  hostEnd = endOf(this.toKeeper, this.toHost)
  keeperEnd = endOf(this.toHost, this.toKeeper)

  constructor(world) {
    this.world = world
  }

  get isOver() {
    return this.toKeeper.isDone && this.toHost.isDone
  }

  loseHost() {
    this.toKeeper.cut(this.world.chance)
    this.toHost.isDone = true
  }

  loseKeeper() {
    this.toHost.cut(this.world.chance)
    this.toKeeper.isDone = true
  }

  /** Delivers all that waits, some of it, or none for a while. */
  carry() {
    const { chance, clock, hasFaults, delayRate } = this.world
    for (const pipe of [this.toKeeper, this.toHost]) {
      if (!pipe.isWaiting || (hasFaults && clock.nowMs < pipe.heldUntilMs)) continue
      if (!hasFaults || !chance.happens(delayRate)) pipe.deliver(Number.POSITIVE_INFINITY)
      else if (chance.happens(0.9)) pipe.deliver(chance.below(3))
      else pipe.heldUntilMs = clock.nowMs + chance.pick([100, 1000, LONGEST_DELAY_MS])
    }
  }
}
