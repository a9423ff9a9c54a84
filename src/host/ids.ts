import * as Context from "effect/Context"
import { customAlphabet } from "nanoid"
import { ID_BODY_CHARACTERS, type NewId } from "../domain/ids.ts"

/** Crockford's alphabet, which has no letters that read like digits. */
const randomBody = customAlphabet("0123456789abcdefghjkmnpqrstvwxyz", ID_BODY_CHARACTERS)

/** Ids are random from their first character, so that a short prefix is enough to type. */
export class Ids extends Context.Reference<Ids>()("Ids", {
  defaultValue: (): NewId => (prefix) => `${prefix}_${randomBody()}`,
}) {}
