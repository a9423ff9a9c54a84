import { spawnSync } from "node:child_process"
import { expect, test } from "vitest"
import { parseEnvFile } from "../../src/domain/env-file.ts"
import { Chance } from "../simulation/chance.ts"

const inherited = { HOME: "/srv/some one", A: "a  *", B: "", C: "c" }
const read = (text) => parseEnvFile(text, "vars", inherited)
const braced = (inside) => `$\{${inside}}`

const plain = ["x", "1", "é", "/", ":", "=", "#", "*", "{", "}", "~/", ":~", "$A", "$B", braced("C"), braced("B:-d")]
const odd = ["\\ ", '\\"', "\\\\", "\\$", "\\\n", "\\x", "\\", "$", "~", " ", "\t", "\n", "'", '"', ";", "$U", " # c"]

const randomFile = (chance) => {
  const some = (most, make, glue = "") => Array.from({ length: 1 + chance.below(most) }, make).join(glue)
  const atom = () => chance.pick(chance.below(6) === 0 ? odd : plain)
  const part = () => {
    const quote = chance.pick(["", "", '"', "'"])
    return quote + some(3, atom) + quote
  }
  const assignment = () => `${chance.pick(["A", "B", "C"])}=${some(2, part)}`
  return `${some(3, () => chance.pick(["", "  ", "export "]) + some(2, assignment, " "), "\n")}\n`
}

test("a file that is accepted gives the values that sh gives", () => {
  let accepted = 0
  for (let seed = 1; seed <= 1200; seed++) {
    const text = randomFile(new Chance(seed))
    let variables
    try {
      variables = { ...inherited, ...read(text) }
    } catch (refusal) {
      expect(refusal.message, text).toMatch(/^vars, line \d+: /)
      continue
    }
    accepted++
    const script = `${text}\nprintf '%s\\0' "$A" "$B" "$C"`
    const { stdout, stderr } = spawnSync("/bin/sh", ["-euc", script], { env: inherited, encoding: "utf8" })
    expect([...stdout.split("\0").slice(0, 3), stderr], text).toEqual([variables.A, variables.B, variables.C, ""])
  }
  expect(accepted).toBeGreaterThan(300)
})

test.each([
  ["X=two words", "space"],
  ["X = 1", "NAME=VALUE"],
  ["X=hunter$two", "not set"],
  ["X=$constructor", "not set"],
  ["X=$(date)", "no command"],
  ['X="`date`"', "no command"],
  ["X=$2b$10$hunter", "no command"],
  ['X="hunter\\ntwo"', "line break"],
  ["X=C:\\hunter", "single quotes"],
  ["X=Server=a;Password=hunter", "single quotes"],
  ['X={"k":1}', "JSON"],
  ["X=~hunter/bin", "only ~"],
  ['X="hunter\n\nY=1', "does not close"],
  ["X='hunter\n\nY=1", "does not close"],
  ["X=1\rY=2", "carriage return"],
  ["# note\rY=2", "carriage return"],
  ["export X", "NAME=VALUE"],
  [`X=12345678 ${"X=$X$X ".repeat(40)}`, "1 MiB"],
])("%j is refused by its number, without being quoted", (line, cause) => {
  expect(() => read(`OK='one\ntwo'\n${line}\n`)).toThrow(new RegExp(`^vars, line 3: (?!.*hunter).*${cause}`))
})
