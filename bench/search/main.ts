import "../globals.ts"
import { parseArgs } from "node:util"
import { cleanUp } from "../clean-up.ts"
import { corpus, FULL_SIZE_SESSIONS } from "../corpus.ts"
import { measureQuality } from "./quality.ts"
import { measureSpeed } from "./speed.ts"

// Prints the search figures as JSON: tsx bench/search/main.ts [--sessions N] [--only quality|speed]

const { values } = parseArgs({
  options: { sessions: { type: "string", default: String(FULL_SIZE_SESSIONS / 10) }, only: { type: "string" } },
})
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => cleanUp().then(() => process.exit(130)))

try {
  const quality = values.only === "speed" ? undefined : await measureQuality()
  const speed = values.only === "quality" ? undefined : await measureSpeed(await corpus(Number(values.sessions), 1))
  console.log(JSON.stringify({ quality, speed }, undefined, 2))
} finally {
  await cleanUp()
}
