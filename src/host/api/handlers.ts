import type * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { OperationName } from "../../domain/operations/index.ts"
import type { Authorities } from "../core/authorities.ts"
import type { Handler } from "../core/handler.ts"
import { accessHandlers } from "../features/access/handlers.ts"
import { definitionHandlers } from "../features/definitions/handlers.ts"
import { historyHandlers } from "../features/history/handlers.ts"
import { operatorHandlers } from "../features/operator/handlers.ts"
import { searchHandlers } from "../features/search/handlers.ts"
import { sessionHandlers } from "../features/sessions/handlers.ts"
import { workspaceHandlers } from "../features/workspaces/handlers.ts"

const ofFeatures = {
  ...accessHandlers,
  ...definitionHandlers,
  ...historyHandlers,
  ...operatorHandlers,
  ...searchHandlers,
  ...sessionHandlers,
  ...workspaceHandlers,
}

/** What the handlers need between them, and what it takes to know a caller. */
export type Serving =
  Authorities | Exclude<Effect.Effect.Context<ReturnType<(typeof ofFeatures)[OperationName]>>, Scope>

/** It does not compile until every operation has a handler with its input and outcome. */
export const handlers: { readonly [Name in OperationName]: Handler<Name, Serving> } = ofFeatures
