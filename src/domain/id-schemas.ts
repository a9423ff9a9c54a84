import * as Schema from "effect/Schema"
import type * as Ids from "./ids.ts"

// At run time each of these is `Schema.String` itself, so a brand changes no validation and no published schema.

const text: Schema.Schema.AnyNoContext = Schema.String

export const SessionId: Schema.Schema<Ids.SessionId, string> = text
export const RunId: Schema.Schema<Ids.RunId, string> = text
export const InputId: Schema.Schema<Ids.InputId, string> = text
export const RequestId: Schema.Schema<Ids.RequestId, string> = text
export const ItemId: Schema.Schema<Ids.ItemId, string> = text
export const DelegationId: Schema.Schema<Ids.DelegationId, string> = text
export const ExportId: Schema.Schema<Ids.ExportId, string> = text
