import { hash } from "node:crypto"

export const sha256 = (data: string | Uint8Array): string => hash("sha256", data)

const sortKeys = (_key: string, value: unknown): unknown =>
  typeof value === "object" && value !== null && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value

/** A short hash that equal values share, whatever the order of their keys. */
export const fingerprint = (value: unknown): string =>
  hash("sha256", JSON.stringify(value, sortKeys), "base64url").slice(0, 22)
