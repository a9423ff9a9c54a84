import which from "which"

/** Where a program is on a caller's PATH, never on the host's own. */
export const findProgram = (name: string, path: string | undefined): string | undefined =>
  which.sync(name, { path: path || "/usr/bin:/bin", nothrow: true }) ?? undefined
