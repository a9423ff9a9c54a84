import { join } from "node:path"
import type { Sandbox } from "e2b"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Scope from "effect/Scope"
import type { SessionId } from "../../../../domain/ids.ts"
import { quoted } from "../../../../domain/shell-words.ts"
import type { Settings } from "../../../os/config.ts"
import { fingerprint } from "../../../os/digest.ts"
import type { HomeService } from "../../../os/home.ts"
import { type RunFailure, runFailure } from "../../run-failure.ts"
import { stderrTail } from "../child-process.ts"
import { sharedFolders } from "../contained/folders.ts"
import { AGENT_HOME, enter } from "../contained/interior.ts"
import {
  asUnavailable,
  gather,
  HOME_LABEL,
  labelOf,
  ledger,
  readRecord,
  SESSION_LABEL,
  writeRecord,
} from "../contained/ledger.ts"
import { lendLogin } from "../contained/login.ts"
import { LIST_PROCESSES } from "../contained/scripts.ts"
import type { Leftover, Place, Runtime, Site } from "../runtime.ts"
import { keptFolder } from "../scratch.ts"
import { makeMirror } from "./mirror.ts"
import { remoteFiles } from "./remote-files.ts"
import { type Account, accountIn, call, findAccounts, isNamed, startScript } from "./service.ts"
import { openShell, SANDBOX_USER, SPOOL_FOLDER } from "./shell.ts"

const DEFAULT_TEMPLATE = "base"

/** A sandbox pauses by itself this long after its keeper was last heard of. */
const LEASE_MS = 300_000
/** How long each step of closing may take. What is not brought back then comes back before the next run. */
const CLOSING_STEP_MS = 10_000

/** How to find an account again without storing its key. */
interface Way extends Pick<Settings, "connections"> {
  readonly apiUrl: string
}

interface Awake {
  readonly way: Way
  readonly sandboxId: string
  readonly keeperId?: string
}

const wayOf = ({ session, settings }: Pick<Site, "session" | "settings">, { apiUrl }: Account): Way => {
  const connections = Object.entries(settings.connections ?? {})
  return {
    apiUrl,
    connections: Object.fromEntries(connections.filter(([name]) => name === session.environment?.connection)),
  }
}

const sandboxFile = (home: HomeService, sessionId: SessionId): string =>
  join(keptFolder(home, sessionId), "sandbox.json")

const unlessGone = (cause: unknown): Promise<undefined> =>
  isNamed(cause, "SandboxNotFoundError") ? Promise.resolve(undefined) : Promise.reject(cause)

/** Without its memory, a paused sandbox holds no process and no variable. */
const pause = (account: Account, sandboxId: string): Effect.Effect<unknown, RunFailure> =>
  call("pause a sandbox", ({ Sandbox }) =>
    Sandbox.pause(sandboxId, { ...account, keepMemory: false }).catch(unlessGone),
  )

const briefly = (
  step: Effect.Effect<unknown, RunFailure>,
  onFailure: (why: string) => Effect.Effect<void>,
): Effect.Effect<void> =>
  step.pipe(
    Effect.interruptible,
    Effect.timeoutFail({
      duration: CLOSING_STEP_MS,
      onTimeout: () => runFailure("runtime_unavailable", "E2B is slow."),
    }),
    Effect.catchAll(({ message }) => onFailure(message)),
  )

const resumeOrCreate = Effect.fnUntraced(function* (
  home: HomeService,
  site: Site,
  account: Account,
): Effect.fn.Return<Sandbox, RunFailure> {
  const { session, definition, tell } = site
  const earlier = readRecord<string>(sandboxFile(home, session.id))
  const options = { ...account, timeoutMs: LEASE_MS }
  if (earlier !== undefined) {
    const resumed = yield* call("resume the sandbox", ({ Sandbox }) =>
      Sandbox.connect(earlier, options).catch(unlessGone),
    )
    if (resumed !== undefined) return resumed
    if (session.context !== undefined) {
      return yield* runFailure(
        "not_resumable",
        `The sandbox ${earlier}, which held the conversation, has expired or is another account's.`,
      )
    }
    tell(`The sandbox ${earlier} has expired. A new one starts from your files.`)
  }
  const template = definition.image ?? DEFAULT_TEMPLATE
  const sandbox = yield* call(`create a sandbox from the template ${template}`, ({ Sandbox }) =>
    Sandbox.create(template, {
      ...options,
      metadata: { [HOME_LABEL]: labelOf(home), [SESSION_LABEL]: session.id },
      allowInternetAccess: definition.network !== "none",
      network: { allowPublicTraffic: false },
      lifecycle: { onTimeout: { action: "pause", keepMemory: false } },
    }),
  )
  yield* writeRecord(sandboxFile(home, session.id), sandbox.sandboxId)
  return sandbox
})

const prepare = (sandbox: Sandbox, folders: ReadonlyArray<string>): Effect.Effect<unknown, RunFailure> => {
  const paths = [AGENT_HOME, SPOOL_FOLDER, ...folders].map(quoted).join(" ")
  const script = `rm -rf ${SPOOL_FOLDER} && mkdir -p ${paths} && chown ${SANDBOX_USER}: ${paths}`
  return Effect.flatMap(startScript(sandbox, "prepare the sandbox", script, { user: "root" }), (handle) =>
    call("prepare the sandbox", () => handle.wait()),
  )
}

const inhabit = Effect.fnUntraced(function* (
  home: HomeService,
  site: Site,
  sandbox: Sandbox,
  folders: ReadonlyArray<string>,
): Effect.fn.Return<Place, RunFailure, Scope.Scope> {
  const { session, definition, tell } = site
  const renew = Effect.ignore(call("keep the sandbox alive", () => sandbox.setTimeout(LEASE_MS)))
  const renewalMs = Math.min(LEASE_MS / 5, site.settings.warmAgentSeconds * 1000)
  yield* Effect.forkScoped(Effect.forever(Effect.delay(renew, renewalMs)))
  yield* prepare(sandbox, folders)

  const stderr = stderrTail()
  const lost = yield* Deferred.make<RunFailure>()
  // A scope of their own keeps the shells open for the closing steps below.
  const shells = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
  const label = `the template ${definition.image ?? DEFAULT_TEMPLATE}`
  const interior = enter(site, { label, stderr, openShell: openShell(sandbox, stderr, shells, lost) })
  const native = (yield* interior.perform({ what: "list processes", script: LIST_PROCESSES })).toString().trim()
  const { sandboxId } = sandbox
  const mirror = makeMirror({ home, sessionId: session.id, sandboxId, folders, tell }, remoteFiles(interior, folders))
  // Agents read their instructions from the workspace as they start.
  const beforeRun = Effect.zipRight(mirror.pull, mirror.push)
  yield* beforeRun
  const afterRun = Effect.zipRight(mirror.pull, yield* lendLogin(home, session, interior))

  const flush = interior.perform({ what: "write the sandbox's disk", script: 'sync -f "$1"', args: [AGENT_HOME] })
  yield* Effect.addFinalizer(() =>
    briefly(Effect.all([interior.endProcesses(native), afterRun, flush]), (why) =>
      Effect.sync(() => tell(`The sandbox's last changes come back with the next run, if it still exists. ${why}`)),
    ),
  )
  return { ...interior.place, lost: Deferred.await(lost), beforeRun, afterRun }
})

/** Runs each session's agent in an E2B sandbox, which is paused while the session is idle. */
export const e2bRuntime = (home: HomeService): Runtime => {
  const waysUsed = ledger<Way>(home, "e2b-accounts")
  const awake = ledger<Awake>(home, "sandboxes")
  const accountsSeen = new Map<string, Account>()

  const accountOf = (way: Way): Effect.Effect<Account, RunFailure> =>
    Effect.orElse(Effect.fromNullable(accountsSeen.get(fingerprint(way))), () =>
      Effect.flatMap(findAccounts(home, way), (accounts) => {
        const account = accounts.find(({ apiUrl }) => apiUrl === way.apiUrl)
        return account
          ? Effect.succeed(account)
          : runFailure("environment_required", `The host has no E2B_API_KEY for ${way.apiUrl}.`)
      }),
    )

  /** A sandbox that cannot be paused keeps its note, so that the next run pauses it before it starts another agent there. */
  const putToSleep = (note: Awake): Effect.Effect<void> =>
    briefly(
      Effect.flatMap(accountOf(note.way), (account) => pause(account, note.sandboxId)).pipe(
        Effect.map(() => awake.remove(note)),
      ),
      (why) => Effect.logWarning(`The sandbox ${note.sandboxId} pauses when its lease runs out. ${why}`),
    )

  const open = Effect.fnUntraced(function* (site: Site): Effect.fn.Return<Place, RunFailure, Scope.Scope> {
    const account = yield* accountIn(site.caller.variables)
    const folders = yield* sharedFolders(home, site.session)
    const way = wayOf(site, account)
    accountsSeen.set(fingerprint(way), account)
    const earlier = readRecord<string>(sandboxFile(home, site.session.id))
    for (const note of awake.entries().filter(({ sandboxId }) => sandboxId === earlier)) {
      yield* pause(account, note.sandboxId)
      awake.remove(note)
    }
    const sandbox = yield* Effect.acquireRelease(resumeOrCreate(home, site, account), ({ sandboxId }) =>
      putToSleep({ way, sandboxId, keeperId: site.keeperId }),
    )
    yield* Effect.all([waysUsed.add(way), awake.add({ way, sandboxId: sandbox.sandboxId, keeperId: site.keeperId })])
    return yield* inhabit(home, site, sandbox, folders)
  })

  const leftoversOf = Effect.fnUntraced(function* (
    account: Account,
  ): Effect.fn.Return<ReadonlyArray<Leftover>, RunFailure> {
    const query = { metadata: { [HOME_LABEL]: labelOf(home) } }
    const pages = yield* call("list sandboxes", async ({ Sandbox }) => Sandbox.list({ ...account, query }))
    const found: Array<Leftover> = []
    while (pages.hasNext) {
      for (const { sandboxId: id, metadata } of yield* call("list sandboxes", () => pages.nextItems())) {
        if (metadata[HOME_LABEL] !== labelOf(home)) continue
        const sessionId = metadata[SESSION_LABEL] as SessionId | undefined
        const remove = call("remove a sandbox", ({ Sandbox }) => Sandbox.kill(id, account))
        const inUse = sessionId !== undefined && readRecord(sandboxFile(home, sessionId)) === id
        found.push({ id, sessionId, inUse, remove: Effect.mapError(remove, asUnavailable) })
      }
    }
    return found
  })

  return {
    open,
    learn: (site) =>
      Effect.ignore(
        Effect.map(accountIn(site.caller.variables), (account) =>
          accountsSeen.set(fingerprint(wayOf(site, account)), account),
        ),
      ),
    reap: (isDead) =>
      Effect.suspend(() =>
        Effect.forEach(
          awake.entries().filter(({ keeperId }) => isDead(keeperId)),
          putToSleep,
          { concurrency: "unbounded", discard: true },
        ),
      ),
    leftovers: gather(waysUsed, (way) => Effect.flatMap(accountOf(way), leftoversOf)),
  }
}
