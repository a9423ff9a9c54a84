import * as Schema from "effect/Schema"
import { Kind, Mode, Strings } from "../values.ts"

type Fields = Schema.Struct.Fields

export interface EventDeclaration<Data extends Fields, Text extends Fields> {
  readonly description: string
  /** The structure, which is kept for ever and is all that decisions see. */
  readonly data: Schema.Struct<Data>
  /** The free text, which is stored apart so that it can be erased. */
  readonly text: Schema.Struct<Text>
}

export const event = <Data extends Fields, Text extends Fields = Record<never, never>>(
  description: string,
  data: Data,
  text: Text = {} as Text,
): EventDeclaration<Data, Text> => ({ description, data: Schema.Struct(data), text: Schema.Struct(text) })

// The fields that events of several kinds share.

export const inputId = Schema.String
export const delegationId = Schema.String
export const revision = Schema.Number
export const failure = [{ code: Schema.String }, { message: Schema.String }] as const

export const authority = {
  /** The profiles that wrote the text, and the lowest of their caps. Both are absent for the owner. */
  authors: Schema.optional(Strings),
  cap: Schema.optional(Mode),
}

export const input = { inputId, bytes: Schema.Number, ...authority }

export const item = { nodeId: Schema.String, createdOrder: Schema.Number, kind: Kind }
