import { accessOperations } from "./access.ts"
import { administrationOperations } from "./administration.ts"
import { creationOperations, sessionOperations } from "./control.ts"
import type { OperationKind } from "./declare.ts"
import { observationOperations } from "./observation.ts"
import { exportCommands, portabilityOperations } from "./portability.ts"
import { searchOperations } from "./search.ts"
import { workerCommands, workerQueries } from "./workers.ts"

/** Every operation, declared once. The API, its authorization and its reference derive from this. */
export const operations = {
  ...creationOperations,
  ...sessionOperations,
  ...observationOperations,
  ...workerCommands,
  ...workerQueries,
  ...exportCommands,
  ...portabilityOperations,
  ...searchOperations,
  ...accessOperations,
  ...administrationOperations,
}

type Operations = typeof operations
export type OperationName = keyof Operations
export type InputOf<Name extends OperationName> = Operations[Name]["input"]["Type"]
export type OutcomeOf<Name extends OperationName> = Operations[Name]["outcome"]["Type"]

export type NameOfKind<Kind extends OperationKind> = {
  [Name in OperationName]: Operations[Name]["kind"] extends Kind ? Name : never
}[OperationName]

export const operationNames = Object.keys(operations) as ReadonlyArray<OperationName>
