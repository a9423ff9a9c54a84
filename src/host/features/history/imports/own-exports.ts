import { existsSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { SessionId } from "../../../../domain/ids.ts"
import type { ExportedSession, Manifest } from "../../../../domain/operations/portability.ts"
import type { Refusal } from "../../../../domain/refusal.ts"
import { runnerNames } from "../../../../domain/runner-names.ts"
import type { AgentDefinition } from "../../../../domain/values.ts"
import type { Writer } from "../../../../eventlog/writer.ts"
import type { Pipeline } from "../../../core/pipeline.ts"
import type { Querying } from "../../../core/snapshot.ts"
import type { Runners } from "../../../keeper/runners/runner.ts"
import { keepAttachments } from "../../../os/attachments.ts"
import type { Config } from "../../../os/config.ts"
import { Home } from "../../../os/home.ts"
import { findAgent } from "../../definitions/catalog.ts"
import { importedBlueprint } from "./blueprint.ts"
import { checkExport, type Node } from "./export-files.ts"
import { isLocated } from "./histories/places.ts"
import { importSession, type Progress } from "./importer.ts"

const ancestorsOf = (sessions: Manifest["sessions"], session: ExportedSession): ReadonlyArray<SessionId> => {
  const earlier = sessions.slice(0, sessions.indexOf(session))
  const parent = earlier.find(({ sessionId }) => sessionId === session.parentSessionId)
  return parent === undefined ? [] : [...ancestorsOf(earlier, parent), parent.sessionId]
}

/** Hands out one stream of nodes, so many at a time. */
const dealer = (
  nodes: AsyncIterable<ReadonlyArray<Node>>,
): ((count: number) => AsyncGenerator<ReadonlyArray<Node>>) => {
  const batches = nodes[Symbol.asyncIterator]()
  let held: ReadonlyArray<Node> = []
  return async function* (count) {
    for (let left = count; left > 0; ) {
      const next = held.length > 0 ? { value: held, done: false } : await batches.next()
      if (next.done) return
      held = next.value.slice(left)
      yield next.value.slice(0, left)
      left -= next.value.length
    }
  }
}

/**
 * An export never brings a program to run, or a place to run it. Its session can go on only with
 * an agent of the same name and runner that this home already has.
 */
export const importExport = (
  file: string,
  progress: Progress,
): Effect.Effect<void, Refusal, Querying | Config | Home | Pipeline | Runners | Writer> =>
  Effect.gen(function* () {
    const home = yield* Home
    const { manifest, nodes, attachmentsFolder } = yield* checkExport(file)
    const take = dealer(nodes())
    for (const session of manifest.sessions) {
      const { sessionId, agent, title, model, workspace, projectPath } = session
      const found = yield* Effect.orElseSucceed(findAgent(agent, undefined), () => undefined)
      const known = found?.runner === session.runner && session.runtime === "local" ? found : undefined
      const definition: AgentDefinition = known ?? {
        name: agent,
        source: "imported",
        runner: runnerNames.find((name) => name === session.runner) ?? "acp",
      }
      const blueprint = yield* importedBlueprint(definition, workspace.path, {
        model,
        workspace,
        projectPath,
        ancestors: ancestorsOf(manifest.sessions, session),
      })
      const { contextId } = session
      const isSafe =
        known && contextId !== undefined && (known.runner === "acp" || isLocated(contextId, workspace.path))
      yield* importSession(
        {
          sessionId,
          createdAtMs: session.createdAt,
          blueprint: () => blueprint(title),
          contextId: isSafe ? contextId : undefined,
          items: take(session.itemCount),
          isKeptIfEmpty: true,
          beforeCommit: (items) => {
            const sums = new Set(items.flatMap(({ text }) => text.attachments?.map(({ sha256 }) => sha256) ?? []))
            const staged = [...sums].map((sha256) => ({ sha256, file: join(attachmentsFolder, sha256) }))
            keepAttachments(
              home,
              staged.filter(({ file: unpacked }) => existsSync(unpacked)),
            )
          },
        },
        progress,
      )
    }
  }).pipe(Effect.scoped)
