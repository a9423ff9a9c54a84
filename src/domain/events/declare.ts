import * as Schema from "effect/Schema"
import { about } from "../about.ts"
import { InputId, ItemId } from "../id-schemas.ts"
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

export const revision = Schema.Number
export const failure = [{ code: Schema.String }, { message: Schema.String }] as const

export const authority = {
  authors: about("The profiles that wrote the text. It is absent for the owner.", Schema.optional(Strings)),
  cap: about("The lowest of its authors' caps", Schema.optional(Mode)),
}

export const input = { inputId: InputId, bytes: Schema.Number, ...authority }

export const item = {
  nodeId: ItemId,
  createdOrder: about("The item's place in its session's transcript, from 1", Schema.Number),
  kind: Kind,
}
