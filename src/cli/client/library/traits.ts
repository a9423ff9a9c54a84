import * as AST from "effect/SchemaAST"
import { type OperationName, operationNames, operations } from "../../../domain/operations/index.ts"

// How each operation becomes a method. The build works this out, so that a user's program loads no schema.

export interface MethodTraits {
  readonly method: string
  readonly operation: OperationName
  /** `work` is a stream that is asked for its effect. It is a promise of its last line, since an iterable that nobody reads does nothing. */
  readonly style: "command" | "reply" | "work" | "lines"
  readonly takesEnvironment: boolean
  readonly keepsReceipt: boolean
}

/** The member of a stream's lines that has this `kind`. */
export const lineOfKind = (operation: OperationName, kind: string): AST.AST | undefined => {
  const { ast } = operations[operation].outcome
  const hasKind = (line: AST.AST): boolean =>
    AST.getPropertySignatures(line).some(
      ({ name, type }) => name === "kind" && AST.isLiteral(type) && type.literal === kind,
    )
  return AST.isUnion(ast) ? ast.types.find(hasKind) : undefined
}

const styleOf = (operation: OperationName): MethodTraits["style"] => {
  const { kind } = operations[operation]
  if (kind !== "stream") return kind === "command" ? kind : "reply"
  return operation === "host-stop" || operation === "host-restart" || lineOfKind(operation, "result") ? "work" : "lines"
}

/** Beside the commands, it is those whose result can be a replay. */
const keepsReceipt = (operation: OperationName): boolean => {
  const { kind, outcome } = operations[operation]
  const result = lineOfKind(operation, "result") ?? outcome.ast
  return kind === "command" || AST.getPropertySignatures(result).some(({ name }) => name === "replayed")
}

/** `watch` is left out, since it also has to resume. */
export const methodTraits: ReadonlyArray<MethodTraits> = operationNames
  .filter((operation) => operation !== "watch")
  .map((operation) => ({
    method: operation.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()),
    operation,
    style: styleOf(operation),
    takesEnvironment: "environment" in operations[operation].input.fields,
    keepsReceipt: keepsReceipt(operation),
  }))
