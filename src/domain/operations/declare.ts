import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { limits } from "../limits.ts"
import { Cursor } from "../values.ts"
import type { Capability } from "../vocabulary.ts"

type Fields = Schema.Struct.Fields

/** What a caller must hold: all of a list, one of a list, or the owner's secret. */
export type Needs = ReadonlyArray<Capability> | { readonly oneOf: ReadonlyArray<Capability> } | "owner"

/** Whether a caller other than the owner holds what is needed. */
export const isMet = (needs: Needs, held: ReadonlyArray<string>): boolean => {
  const has = (capability: Capability): boolean => held.includes(capability)
  return needs !== "owner" && ("oneOf" in needs ? needs.oneOf.some(has) : needs.every(has))
}

interface Traits<Input extends Fields> {
  readonly description: string
  readonly needs: Needs
  /** Further capabilities that an input field needs when it is set. */
  readonly fieldNeeds?: { readonly [Field in keyof Input]?: Capability }
  /** A draining host refuses it. */
  readonly startsWork?: true
  /** Its shape holds across protocol revisions, so that any CLI can finish the runs of any host. */
  readonly stable?: true
}

/**
 * A command takes an idempotency key and appends events. A query reads. A stream answers with lines of JSON.
 * A task acts on the host or its files, outside the log.
 */
export type OperationKind = "command" | "query" | "stream" | "task"

export interface Operation<Kind extends OperationKind, Input extends Fields, Outcome extends Schema.Schema.Any>
  extends Traits<Input> {
  readonly kind: Kind
  readonly input: Schema.Struct<Input>
  readonly outcome: Outcome
}

type Declaration<Input extends Fields, Outcome> = Traits<Input> & { readonly input: Input; readonly outcome: Outcome }

const declare =
  <Kind extends OperationKind>(kind: Kind) =>
  <Input extends Fields, Outcome extends Fields>(
    declaration: Declaration<Input, Outcome>,
  ): Operation<Kind, Input, Schema.Struct<Outcome>> => ({
    ...declaration,
    kind,
    input: Schema.Struct(declaration.input),
    outcome: Schema.Struct(declaration.outcome),
  })

export const command = declare("command")
export const task = declare("task")

/** Every query's outcome has the cursor from which a watch goes on without a gap. */
export const query = <Input extends Fields, Outcome extends Fields>(
  declaration: Declaration<Input, Outcome>,
): Operation<"query", Input, Schema.Struct<Outcome & { readonly cursor: typeof Cursor }>> =>
  declare("query")({ ...declaration, outcome: { ...declaration.outcome, cursor: Cursor } })

export const stream = <Input extends Fields, Line extends Schema.Schema.Any>(
  declaration: Declaration<Input, Line>,
): Operation<"stream", Input, Line> => ({ ...declaration, kind: "stream", input: Schema.Struct(declaration.input) })

export const Id = Schema.NonEmptyString.annotations({ description: "An id, or a unique prefix of one" })
export const AbsolutePath = Schema.String.pipe(
  Schema.pattern(/^\/[^\0]*$/, { message: () => "expected an absolute path" }),
)
export const Flag = Schema.optional(Schema.Boolean)
export const Count = Schema.NonNegativeInt
export const Milliseconds = Schema.NonNegativeInt.pipe(Schema.lessThanOrEqualTo(limits.timerMs))

export const page = {
  limit: about("The most records on the page", Schema.optional(Schema.Int.pipe(Schema.between(1, limits.pageRecords)))),
  cursor: about("The `nextCursor` of the page before", Schema.optional(Schema.String)),
  maxBytes: about(
    "The page ends before it would pass this size",
    Schema.optional(Schema.Int.pipe(Schema.between(1, limits.recordBytes))),
  ),
}
export type PageRequest = Schema.Struct<typeof page>["Type"]

export const nextCursor = about(
  "Pass it as `cursor` for the next page. The last page has none.",
  Schema.optional(Schema.String),
)
