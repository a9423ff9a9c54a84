import { asRefusal, messageOf, Refusal, refusal } from "../domain/refusal.ts"

const codeOf = (cause: unknown): string =>
  typeof cause === "object" && cause !== null && "code" in cause ? String(cause.code) : ""

/** Names the file and the way out, for an error of SQLite or of the file system. Other errors give undefined. */
export const storageFault = (file: string, cause: unknown): Refusal | undefined => {
  if (cause instanceof Refusal) return undefined
  const code = codeOf(cause)
  const what = `${file} (${messageOf(cause)})`
  if (/^(SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE)|ENOSPC|EDQUOT|EFBIG)$/.test(code)) {
    return refusal("storage_full", `There is no room to write ${what}. Free some disk space and try again.`)
  }
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) {
    return refusal(
      "log_damaged",
      `The log is damaged: ${what}. It is left as it is. Check it with: drover doctor, or go back to a backup with: drover host restore FILE`,
    )
  }
  if (/^(SQLITE_(READONLY|CANTOPEN|IOERR|PERM|BUSY)|EROFS$|EACCES$|EPERM$|ENOTDIR$|EEXIST$)/.test(code)) {
    return refusal(
      "storage_unwritable",
      `Cannot write ${what}. Make it writable, or set DROVER_HOME to a folder that is.`,
    )
  }
  return undefined
}

export const explainFault = (file: string, cause: unknown): Refusal => storageFault(file, cause) ?? asRefusal(cause)
