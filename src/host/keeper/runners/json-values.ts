import { isRecord } from "effect/Predicate"

// An agent's messages change from release to release. These read a field of any shape as the shape that is expected.

export type JsonObject = Readonly<Record<string, unknown>>

export const asObject = (value: unknown): JsonObject => (isRecord(value) ? value : {})

export const asObjects = (value: unknown): ReadonlyArray<JsonObject> =>
  Array.isArray(value) ? value.filter(isRecord) : []

export const asStrings = (value: unknown): ReadonlyArray<string> =>
  Array.isArray(value) ? value.filter((entry) => typeof entry === "string") : []

export const asText = (value: unknown): string => (typeof value === "string" ? value : "")

export const asOptionalText = (value: unknown): string | undefined => asText(value) || undefined

export const asCount = (value: unknown): number =>
  typeof value === "number" && Number.isFinite(value) && value > 0 ? value : 0

export const parseObject = (json: string): JsonObject | undefined => {
  try {
    const value: unknown = JSON.parse(json)
    return isRecord(value) ? value : undefined
  } catch {
    return undefined
  }
}
