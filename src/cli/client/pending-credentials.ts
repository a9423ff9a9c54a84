import { createHash, randomBytes, randomUUID } from "node:crypto"
import {
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs"
import { basename, dirname, join } from "node:path"
import { credentialFor, holderOf } from "../../domain/protocol.ts"
import { refusal } from "../../domain/refusal.ts"

// A new credential is on disk, beside its destination, before the host hears of it, and stays there until the outcome is known.

interface Saved {
  readonly key: string
  /** A hash of the command that the credential was made for. */
  readonly command: string
  readonly credential: string
}

export interface PendingCredential extends Saved {
  readonly file: string
  readonly verifier: string
  /** An earlier attempt left it, and that attempt's outcome is not known. */
  readonly isReused: boolean
}

const sha256 = (text: string): string => createHash("sha256").update(text).digest("hex")

const writePrivately = (file: string, content: string, place: (draft: string, file: string) => void): void => {
  const draft = `${file}.${process.pid}.draft`
  try {
    writeFileSync(draft, content, { mode: 0o600, flag: "wx", flush: true })
    place(draft, file)
  } finally {
    rmSync(draft, { force: true })
  }
  const folder = openSync(dirname(file), "r")
  fsyncSync(folder)
  closeSync(folder)
}

const pendingBeside = (destination: string): ReadonlyArray<Saved & { readonly file: string }> =>
  readdirSync(dirname(destination))
    .filter((name) => name.startsWith(`${basename(destination)}.`) && name.endsWith(".pending"))
    .map((name) => join(dirname(destination), name))
    .map((file) => ({ ...(JSON.parse(readFileSync(file, "utf8")) as Saved), file }))

/** The credential that an unsettled attempt at this command left, or else a new one. */
export const preparePending = (
  profile: string,
  destination: string,
  description: unknown,
  givenKey: string | undefined,
): PendingCredential => {
  mkdirSync(dirname(destination), { recursive: true, mode: 0o700 })
  const present = existsSync(destination) ? readFileSync(destination, "latin1").trim() : ""
  if (present !== "" && holderOf(present) !== profile) {
    throw refusal(
      "destination_exists",
      `${destination} holds something other than a credential of ${profile}. Choose another file.`,
    )
  }
  const command = sha256(JSON.stringify(description))
  // Without a key of the user's, the same command takes up the key that the last attempt made for itself.
  const earlier = pendingBeside(destination).find((saved) =>
    givenKey === undefined ? saved.command === command : saved.key === givenKey,
  )
  if (earlier !== undefined) return { ...earlier, verifier: sha256(earlier.credential), isReused: true }

  const saved: Saved = {
    key: givenKey ?? randomUUID(),
    command,
    credential: credentialFor(profile, randomBytes(32).toString("base64url")),
  }
  const file = `${destination}.${sha256(saved.key).slice(0, 16)}.pending`
  writePrivately(file, JSON.stringify(saved), linkSync)
  return { ...saved, file, verifier: sha256(saved.credential), isReused: false }
}

export const discardPending = ({ file }: PendingCredential): void => rmSync(file, { force: true })

export const installPending = (pending: PendingCredential, destination: string): void => {
  writePrivately(destination, `${pending.credential}\n`, renameSync)
  discardPending(pending)
}
