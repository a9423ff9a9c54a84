import { existsSync, readdirSync, readFileSync } from "node:fs"

// These read Linux's /proc, which has a process's true peak where sampling would miss it.

const statusOf = (pid: number): string => readFileSync(`/proc/${pid}/status`, "utf8")

const bytesOf =
  (field: string) =>
  (pid: number): number =>
    1024 * Number(new RegExp(`${field}:\\s*(\\d+)`).exec(statusOf(pid))?.[1])

export const residentBytes = bytesOf("VmRSS")
export const peakResidentBytes = bytesOf("VmHWM")

/** What ending the process would free: the pages that it alone has written. */
export const privateBytes = (pid: number): number =>
  1024 * Number(/Private_Dirty:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1])

export const openDescriptors = (pid: number): number => readdirSync(`/proc/${pid}/fd`).length

export const hasExited = (pid: number): boolean => !existsSync(`/proc/${pid}/cwd`)
