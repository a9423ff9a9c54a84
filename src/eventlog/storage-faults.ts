import { asRefusal, messageOf, Refusal, refusal } from "../domain/refusal.ts"

const codeOf = (cause: unknown): string =>
  typeof cause === "object" && cause !== null && "code" in cause ? String(cause.code) : ""

export const damagedLog = (file: string, damage: string): Refusal =>
  refusal(
    "log_damaged",
    `The log ${file} is damaged (${damage}). Go back to a backup with: drover host restore FILE, or move the file away to begin afresh.`,
  )

export const isDiskFull = (cause: unknown): boolean =>
  /^(storage_full|SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE)|ENOSPC|EDQUOT|EFBIG)$/.test(codeOf(cause))

/** Names the file and the way out, for an error of SQLite or of the file system. Other errors give undefined. */
export const storageFault = (file: string, cause: unknown): Refusal | undefined => {
  if (cause instanceof Refusal) return undefined
  const code = codeOf(cause)
  const what = `${file} (${messageOf(cause)})`
  if (isDiskFull(cause)) {
    return refusal("storage_full", `There is no room to write ${what}. Free some disk space and try again.`)
  }
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) return damagedLog(file, messageOf(cause))
  if (/^(SQLITE_(READONLY|CANTOPEN|IOERR|PERM|BUSY)|EROFS$|EACCES$|EPERM$|ENOTDIR$|EEXIST$)/.test(code)) {
    return refusal(
      "storage_unwritable",
      `Cannot write ${what}. Make it writable, or set DROVER_HOME to a folder that is.`,
    )
  }
  return undefined
}

export const explainFault = (file: string, cause: unknown): Refusal => storageFault(file, cause) ?? asRefusal(cause)
