import { expect, test } from "vitest"
import { Secrets } from "../../src/domain/secrets.ts"
import { TextStream } from "../../src/host/keeper/recorder/text-stream.ts"
import { Chance } from "../simulation/chance.ts"

const secretsOf = (variables, declared = []) => {
  const secrets = new Secrets()
  secrets.add(variables, declared)
  return secrets
}

const streamed = (secrets, chunks) => {
  const heard = { live: "", stored: "" }
  const live = (_, text) => Object.assign(heard, { live: heard.live + text })
  const store = (_, text) => Object.assign(heard, { stored: heard.stored + text })
  const stream = new TextStream({ newNodeId: () => "nd", live, store }, secrets)
  for (const chunk of chunks) {
    stream.add("assistant_message", undefined, chunk)
    stream.flush()
  }
  return { heard, stream }
}

test.each([
  ["API_KEY", "abcd-1234", true],
  ["github_token", "abcd-1234", true],
  ["AWS_SECRET_ACCESS_KEY", "/bcd+1234", true],
  ["PGPASSWORD", "correcthorsebatterystaple", true],
  ["DECLARED", "abcd-1234", true],
  ["POSTGRES_PASSWORD", "postgres", false],
  ["SECRET_MODE", "Development", false],
  ["API_KEY", "abc-123", false],
  ["MONKEY", "abcd-1234", false],
  ["MAX_TOKENS", "10000000", false],
  ["PASSWORD_STORE_DIR", "/srv/passwords", false],
  ["HOME", "/srv/someone", false],
])("%s=%s is masked: %s", (name, value, isMasked) => {
  expect(secretsOf({ [name]: value }, ["DECLARED", "HOME"]).mask(value)).toBe(isMasked ? `[secret:${name}]` : value)
})

test("only the password of a URL is masked, and a very long secret is masked too", () => {
  const variables = { DB: "postgres://app:p4ss-w0rd@db/app", BIG_KEY: "k1".repeat(60_000) }
  expect(secretsOf(variables).mask(`${variables.DB} ${variables.BIG_KEY}`)).toBe(
    "postgres://app:[secret:DB]@db/app [secret:BIG_KEY]",
  )
})

test("wherever the chunks end, deltas and stored text are what masking the whole text gives", () => {
  for (let seed = 1; seed <= 1500; seed++) {
    const chance = new Chance(seed)
    const word = (length) => Array.from({ length }, () => chance.pick(["a", "a", "1", "1", "😀"])).join("")
    // One secret begins with another, and a third overlaps its end.
    const first = `1${word(8)}`
    const variables = { A_KEY: first, B_KEY: first + word(3), C_KEY: `${[...first].slice(-3).join("")}-${word(6)}` }
    const values = Object.values(variables)
    const part = () => chance.pick([...values, word(2), [...chance.pick(values)].slice(0, chance.below(9)).join("")])
    const text = Array.from({ length: 10 }, part).join("")
    const chunks = []
    for (let at = 0; at < text.length; at += chunks.at(-1).length)
      chunks.push(text.slice(at, at + 1 + chance.below(12)))

    const nameOf = (value) => Object.keys(variables).find((name) => variables[name] === value)
    const anySecret = new RegExp(values.toSorted((a, b) => b.length - a.length).join("|"), "g")
    const expected = text.replace(anySecret, (value) => `[secret:${nameOf(value)}]`)
    const { heard, stream } = streamed(secretsOf(variables), chunks)
    stream.end()
    expect(heard, `seed ${seed}`).toEqual({ live: expected, stored: expected })
  }
})

test("only what may become a secret is held back, and it is masked if the agent goes away there", () => {
  const secrets = secretsOf({ API_KEY: "sk-0123456789" })
  const ended = streamed(secrets, ["ask me ", "for sk-012345"])
  expect(ended.heard.live).toBe("ask me for ")
  ended.stream.end()
  expect(ended.heard.stored).toBe("ask me for sk-012345")
  const broken = streamed(secrets, ["for sk-012345"])
  broken.stream.breakOff()
  expect(broken.heard.stored).toBe("for [secret:API_KEY]")
})

test("an interruption loses and repeats nothing, and the rest of a secret after it is masked", () => {
  const interrupted = (before, ...after) => {
    const { heard, stream } = streamed(secretsOf({ API_KEY: "sk-0123456789" }), [before])
    stream.breakOff()
    for (const chunk of after) stream.add("assistant_message", undefined, chunk)
    stream.end()
    return heard.stored
  }
  expect(interrupted("files")).toBe("files")
  expect(interrupted("files", "k", "-0", "k")).toBe("filesk-0k")
  expect(interrupted("is sk-", "0123", "456789.")).toBe("is sk-[secret:API_KEY].")
})

test("an excerpt loses the half of a secret at its edges, and keeps a word that a secret begins with", () => {
  const secrets = secretsOf({ API_KEY: "sk-0123456789abc", DB_PASSWORD: "postgres123" })
  expect(secrets.maskExcerpt("stderr: 3456789abc, then sk-0123456\nno postgres")).toBe(
    "stderr: [secret:API_KEY], then [secret:API_KEY]\nno postgres",
  )
})
