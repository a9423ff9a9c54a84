/** Every choice that a simulation makes comes from here, so that a seed replays it exactly. */
export class Chance {
  constructor(seed) {
    this.state = Math.imul(seed, 0x9e3779b1) | 1
  }

  /** A xorshift generator, giving a number in [0, 1). */
  next() {
    this.state ^= this.state << 13
    this.state ^= this.state >>> 17
    this.state ^= this.state << 5
    return (this.state >>> 0) / 2 ** 32
  }

  below(count) {
    return Math.floor(this.next() * count)
  }

  happens(probability) {
    return this.next() < probability
  }

  pick(list) {
    return list[this.below(list.length)]
  }

  /** Picks from pairs of a weight and a value. */
  weighted(pairs) {
    let left = this.next() * pairs.reduce((sum, [weight]) => sum + weight, 0)
    for (const [weight, value] of pairs) {
      left -= weight
      if (left < 0) return value
    }
  }

  shuffled(list) {
    return list
      .map((value) => [this.next(), value])
      .sort(([a], [b]) => a - b)
      .map(([, value]) => value)
  }
}
