import { hash } from "node:crypto"
import * as Context from "effect/Context"
import { customAlphabet } from "nanoid"
import type { SessionId } from "../../domain/ids.ts"
import { ID_BODY_CHARACTERS, idsFrom, type NewId } from "../../domain/ids.ts"

/** Crockford's alphabet, which has no letters that read like digits. */
const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"

const randomBody = customAlphabet(ALPHABET, ID_BODY_CHARACTERS)

/** Ids are random from their first character, so that a short prefix is enough to type. */
export class Ids extends Context.Reference<Ids>()("Ids", {
  defaultValue: (): NewId => idsFrom(randomBody),
}) {}

/** The same source always gives the same id. */
export const derivedSessionId = (source: string): SessionId =>
  `dr_${Array.from(hash("sha256", source, "buffer").subarray(0, ID_BODY_CHARACTERS), (byte) => ALPHABET[byte % ALPHABET.length]).join("")}` as SessionId
