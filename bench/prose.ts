import { PCGRandom } from "effect/Utils"

const VOCABULARY_WORDS = 50_000
const SHORTEST_MESSAGE_WORDS = 8
const LONGEST_MESSAGE_WORDS = 48

const syllables = [..."bdfgklmnprstvz"].flatMap((consonant) => [..."aiou"].map((vowel) => consonant + vowel))

const spell = (number: number): string =>
  number === 0 ? "" : spell(Math.floor(number / syllables.length)) + syllables[number % syllables.length]

/** The made-up word of a rank, from 0 for the most frequent. Ranks past the vocabulary occur only where planted. */
export const wordAt = (rank: number): string => spell(rank + syllables.length)

export const plantedWord = (index: number): string => wordAt(VOCABULARY_WORDS + index)

const vocabulary = Array.from({ length: VOCABULARY_WORDS }, (_, rank) => wordAt(rank))

/** Seeded choices and text. */
export class Prose extends PCGRandom {
  /** A rank below `count`, with a chance of about 1/rank, as Zipf's law has it. */
  skewed(count: number): number {
    return Math.floor((count + 1) ** this.number()) - 1
  }

  /** From a log-normal distribution whose median is 1. */
  logNormal(): number {
    return Math.exp(Math.sqrt(-2 * Math.log(1 - this.number())) * Math.cos(2 * Math.PI * this.number()))
  }

  message(): string {
    const length = SHORTEST_MESSAGE_WORDS + this.integer(LONGEST_MESSAGE_WORDS - SHORTEST_MESSAGE_WORDS + 1)
    return Array.from({ length }, () => vocabulary[this.skewed(VOCABULARY_WORDS)]).join(" ")
  }
}
