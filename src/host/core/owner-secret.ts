import { randomBytes, timingSafeEqual } from "node:crypto"
import { readFileSync, statSync } from "node:fs"
import { sha256 } from "../os/digest.ts"
import { writeDurably } from "../os/durable-files.ts"

const SECRET = /^[\w-]{43}$/

const readIntact = (file: string): string | undefined => {
  const stats = statSync(file, { throwIfNoEntry: false })
  const secret = stats?.isFile() && (stats.mode & 0o077) === 0 ? readFileSync(file, "utf8") : ""
  return SECRET.test(secret) ? secret : undefined
}

/** The owner's secret. One that is missing, damaged or readable by others is replaced. */
export const ensureOwnerSecret = (file: string): string => {
  const intact = readIntact(file)
  if (intact !== undefined) return intact
  const secret = randomBytes(32).toString("base64url")
  writeDurably(file, secret)
  return secret
}

/** Compares in constant time. `verifier` is the SHA-256 of the right credential. */
export const matchesVerifier = (credential: string, verifier: string): boolean =>
  timingSafeEqual(Buffer.from(sha256(credential)), Buffer.from(verifier))
