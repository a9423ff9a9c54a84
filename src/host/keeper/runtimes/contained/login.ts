import { existsSync, readFileSync, realpathSync } from "node:fs"
import { join, posix } from "node:path"
import * as Effect from "effect/Effect"
import { formatBytes, KiB, MiB } from "../../../../domain/limits.ts"
import { codingAgents } from "../../../../domain/runner-names.ts"
import { sha256 } from "../../../os/digest.ts"
import { writeDurably } from "../../../os/durable-files.ts"
import type { HomeService } from "../../../os/home.ts"
import type { RunFailure } from "../../run-failure.ts"
import type { SessionAtWork } from "../runtime.ts"
import { keptFolder, onDisk } from "../scratch.ts"
import { AGENT_HOME, type Interior } from "./interior.ts"
import { readRecord, writeRecord } from "./ledger.ts"

// `logins/NAME` is a home in which the user has signed in. Each session's own home starts as a copy of it. Only the
// login file ever goes back, so that a renewed token serves every session, and no session sees another's history.

const LOGIN_BYTES = 256 * KiB
const STARTING_HOME_BYTES = 64 * MiB

const loginFiles: Readonly<Record<string, string>> = {
  claude: ".claude/.credentials.json",
  codex: ".codex/auth.json",
  opencode: ".local/share/opencode/auth.json",
  pi: ".pi/agent/auth.json",
}

const pack = async (folder: string): Promise<Buffer> => {
  const chunks: Array<Buffer> = []
  let bytes = 0
  for await (const chunk of (await import("tar")).create({ cwd: realpathSync(folder), portable: true }, ["."])) {
    bytes += chunk.length
    if (bytes > STARTING_HOME_BYTES) throw new Error(`it holds more than ${formatBytes(STARTING_HOME_BYTES)}`)
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

/** Files are copied from the inside, because the host must not follow the links that an agent leaves in its home. */
const furnish = Effect.fnUntraced(function* (
  folder: string,
  { perform }: Interior,
): Effect.fn.Return<void, RunFailure> {
  const errand = { what: `copy ${folder}`, args: [AGENT_HOME] }
  const content = yield* perform({ ...errand, script: 'ls -A "$1"' })
  if (content.length > 0) return
  const input = yield* onDisk(errand.what, () => pack(folder))
  yield* perform({ ...errand, script: 'cd "$1" && tar -xof -', input })
})

/** Gives the agent its login, and returns the effect that saves the login again if the agent has changed it. */
export const lendLogin = Effect.fnUntraced(function* (
  home: HomeService,
  { id, setup }: SessionAtWork,
  interior: Interior,
): Effect.fn.Return<Effect.Effect<void>, RunFailure> {
  const isCodingAgent = codingAgents.some((name) => name === setup.runner)
  const folder = join(home.file("logins"), isCodingAgent ? setup.runner : setup.agent)
  if (existsSync(folder)) yield* furnish(folder, interior)
  const name = loginFiles[setup.runner]
  if (name === undefined) return Effect.void

  const shared = join(folder, name)
  const own = posix.join(AGENT_HOME, name)
  const lastExchanged = join(keptFolder(home, id), "login.json")
  const exchange = (login: Buffer, copy: Effect.Effect<void, RunFailure>): Effect.Effect<void, RunFailure> =>
    login.length === 0 || sha256(login) === readRecord(lastExchanged)
      ? Effect.void
      : Effect.zipRight(copy, writeRecord(lastExchanged, sha256(login)))
  const save = (login: Buffer): void => {
    JSON.parse(login.toString())
    writeDurably(shared, login)
  }

  const login = yield* onDisk(`read ${shared}`, () => (existsSync(shared) ? readFileSync(shared) : Buffer.alloc(0)))
  yield* exchange(login, interior.write(own, login))
  return interior
    .perform({ what: "read the login", script: `[ ! -f "$1" ] || head -c ${LOGIN_BYTES} "$1"`, args: [own] })
    .pipe(
      Effect.flatMap((latest) =>
        exchange(
          latest,
          onDisk(`write ${shared}`, () => save(latest)),
        ),
      ),
      // The parser's message would quote the login.
      Effect.catchAll(() => Effect.logWarning(`The login of ${id} could not be saved to ${shared}.`)),
    )
})
