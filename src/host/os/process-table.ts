import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"

/** A pid alone can be recycled. With its start time it names one process for good. */
export interface ProcessIdentity {
  readonly pid: number
  readonly started: string
}

export interface ProcessEntry extends ProcessIdentity {
  readonly parent: number
  /** The session on Linux. On macOS, whose `ps` does not show sessions, the process group. */
  readonly group: number
  /** Whether the process was started with this `NAME=value`. */
  readonly hasVariable: (assignment: string) => boolean
}

interface ProcessTable {
  /** Every process that is alive. A zombie is not. */
  readonly all: () => ReadonlyArray<ProcessEntry>
  readonly one: (pid: number) => ProcessEntry | undefined
}

/** A process may end, or belong to someone else, at any moment. */
const readProc = (path: string): string => {
  try {
    return readFileSync(`/proc/${path}`, "latin1")
  } catch {
    return ""
  }
}

let bootId: string | undefined

const linuxEntry = (pid: number): ProcessEntry | undefined => {
  const stat = readProc(`${pid}/stat`)
  // The fields that follow the program's name, which may itself hold spaces and brackets. See proc_pid_stat(5).
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
  const [state, parent, , session] = fields
  if (stat === "" || state === "Z" || state === "X") return undefined
  bootId ??= readProc("sys/kernel/random/boot_id").trim()
  return {
    pid,
    started: `${bootId}:${fields[19]}`,
    parent: Number(parent),
    group: Number(session),
    hasVariable: (assignment) => readProc(`${pid}/environ`).split("\0").includes(assignment),
  }
}

const linux: ProcessTable = {
  all: () => readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) && linuxEntry(Number(name))) || []),
  one: linuxEntry,
}

const PS_ROW = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+([^Z\s]\S*)\s+(\w+ \w+ +\d+ [\d:]+ \d+)(.*)$/

const askPs = (...selection: ReadonlyArray<string>): ReadonlyArray<ProcessEntry> => {
  const args = [...selection, "-Eww", "-o", "pid=,ppid=,pgid=,stat=,lstart=,command="]
  try {
    const output = execFileSync("/bin/ps", args, {
      encoding: "utf8",
      env: { LC_ALL: "C", TZ: "UTC" },
      maxBuffer: 2 ** 28,
    })
    return output.split("\n").flatMap((row) => {
      const [, pid, parent, group, , started, rest] = PS_ROW.exec(row) ?? []
      if (started === undefined) return []
      const hasVariable = (assignment: string): boolean => `${rest} `.includes(` ${assignment} `)
      return { pid: Number(pid), started, parent: Number(parent), group: Number(group), hasVariable }
    })
  } catch {
    // `ps` fails when the selection is empty.
    return []
  }
}

const macOs: ProcessTable = { all: () => askPs("-ax"), one: (pid) => askPs("-p", String(pid))[0] }

export const processTable: ProcessTable = process.platform === "linux" ? linux : macOs

export const isLiving = ({ pid, started }: ProcessIdentity): boolean => processTable.one(pid)?.started === started
