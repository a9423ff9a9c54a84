import * as Effect from "effect/Effect"
import type { Blueprint } from "../../../../domain/decisions/decision.ts"
import { limits } from "../../../../domain/limits.ts"
import type { AgentDefinition, SessionSetup } from "../../../../domain/values.ts"
import { Runners } from "../../../keeper/runners/runner.ts"
import { checkoutOf, projectOf } from "../../../os/folders.ts"
import { settingsOf } from "../../sessions/setup.ts"

/** An imported session keeps its folder, whether or not that is still there. */
export const importedBlueprint = Effect.fnUntraced(function* (
  definition: AgentDefinition,
  directory: string,
  kept: Partial<SessionSetup>,
): Effect.fn.Return<(title: string) => Blueprint, never, Runners> {
  const setup: SessionSetup = {
    ...settingsOf(definition, yield* Runners),
    projectPath: yield* projectOf(directory),
    checkoutPath: checkoutOf(directory),
    workspace: { path: directory },
    bindings: [],
    ancestors: [],
    ...kept,
  }
  return (title) => () => ({
    data: { ...setup, titled: true, imported: true },
    text: { title: title.slice(0, limits.titleCharacters), definition },
  })
})
