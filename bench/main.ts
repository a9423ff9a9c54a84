import "./globals.ts"
import { parseArgs } from "node:util"
import * as Either from "effect/Either"
import { messageOf } from "../src/domain/refusal.ts"
import { cleanUp } from "./clean-up.ts"
import { FULL_SIZE_SESSIONS } from "./corpus.ts"
import { hardware, writeSection } from "./page.ts"
import type { Options, Section } from "./section.ts"
import { api } from "./sections/api.ts"
import { cli } from "./sections/cli.ts"
import { containers } from "./sections/containers.ts"
import { floors } from "./sections/floors.ts"
import { history } from "./sections/history.ts"
import { keepers } from "./sections/keepers.ts"
import { maintenance } from "./sections/maintenance.ts"
import { memory } from "./sections/memory.ts"
import { operations } from "./sections/operations.ts"
import { profiles } from "./sections/profiles.ts"
import { runners } from "./sections/runners.ts"
import { scale } from "./sections/scale.ts"
import { search } from "./sections/search.ts"
import { soak } from "./sections/soak.ts"
import { turns } from "./sections/turns.ts"
import { workers } from "./sections/workers.ts"
import { missesMust, renderTable } from "./table.ts"

const byDefault: Record<string, Section> = {
  floors,
  cli,
  api,
  turns,
  history,
  workers,
  operations,
  scale,
  search,
  maintenance,
  profiles,
  memory,
  keepers,
}
const sections: Record<string, Section> = { ...byDefault, runners, containers, soak }

const USAGE = `Usage: npm run bench -- [SECTION...] [--sessions N | --full] [--seed N] [--minutes N] [--write]
Sections: ${Object.keys(sections).join(", ")}. See docs/performance.md.`

const refuse = (problem: string): never => {
  console.error(`${problem}\n${USAGE}`)
  return process.exit(2)
}

const readArguments = (): Options & { readonly names: ReadonlyArray<string>; readonly write: boolean } => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      sessions: { type: "string", default: String(FULL_SIZE_SESSIONS / 10) },
      full: { type: "boolean", default: false },
      seed: { type: "string", default: "1" },
      minutes: { type: "string", default: "20" },
      write: { type: "boolean", default: false },
    },
  })
  const sessions = values.full ? FULL_SIZE_SESSIONS : Number(values.sessions)
  const seed = Number(values.seed)
  const soakMinutes = Number(values.minutes)
  for (const name of positionals) if (!Object.hasOwn(sections, name)) throw new Error(`There is no section "${name}".`)
  if (!(sessions >= 100 && sessions % 10 === 0)) throw new Error("--sessions takes a multiple of 10, from 100.")
  if (!(Number.isInteger(seed) && seed >= 0)) throw new Error("--seed takes a whole number.")
  if (!(soakMinutes >= 0.1)) throw new Error("--minutes takes a number, from 0.1.")
  return {
    sessions,
    seed,
    soakMinutes,
    write: values.write,
    names: positionals.length > 0 ? positionals : Object.keys(byDefault),
  }
}

const options = Either.getOrElse(Either.try(readArguments), (cause) => refuse(messageOf(cause)))
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => cleanUp().then(() => process.exit(130)))

console.log(hardware)
const problems: Array<string> = []
for (const [name, section] of Object.entries(sections).filter(([name]) => options.names.includes(name))) {
  console.log(`\n## ${name}\n`)
  const start = Date.now()
  try {
    const tables = await section(options)
    const markdown = tables.map(renderTable).join("\n\n")
    console.log(`${markdown}\n\n${Math.round((Date.now() - start) / 1000)} s`)
    problems.push(
      ...tables
        .flat()
        .filter(missesMust)
        .map((row) => `${name} misses a Must: ${Object.values(row)[0]}`),
    )
    const size =
      name === "soak" ? `--minutes ${options.soakMinutes}` : `--sessions ${options.sessions} --seed ${options.seed}`
    if (options.write) writeSection(name, markdown, `npm run bench -- ${name} ${size}`)
  } catch (cause) {
    console.error(cause)
    problems.push(`${name} failed: ${messageOf(cause).split("\n")[0]}`)
  }
  await cleanUp()
}
console.log(`\n${problems.join("\n") || "Every result was right, and every Must holds."}`)
process.exit(problems.length > 0 ? 1 : 0)
