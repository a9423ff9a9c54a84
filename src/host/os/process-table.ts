import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { basename } from "node:path"

/** A pid alone can be recycled. With its start time it names one process for good. */
export interface ProcessIdentity {
  readonly pid: number
  readonly started: string
}

export interface ProcessEntry extends ProcessIdentity {
  readonly parent: number
  /** The session on Linux. On macOS, whose `ps` does not show sessions, the process group. */
  readonly group: number
  /** The program's name, which Linux cuts at 15 bytes. */
  readonly name: string
  readonly commandLine: () => string
  /** From the environment that the process was started with. */
  readonly variable: (name: string) => string | undefined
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

const valueIn = (assignments: ReadonlyArray<string>, name: string): string | undefined =>
  assignments.find((assignment) => assignment.startsWith(`${name}=`))?.slice(name.length + 1)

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
    name: stat.slice(stat.indexOf("(") + 1, stat.lastIndexOf(")")),
    commandLine: () =>
      Buffer.from(readProc(`${pid}/cmdline`), "latin1")
        .toString()
        .replaceAll("\0", " ")
        .trim(),
    variable: (name) => valueIn(readProc(`${pid}/environ`).split("\0"), name),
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
      if (started === undefined || rest === undefined) return []
      // The variables follow the arguments, with nothing between to tell them apart. So only the program is shown.
      const words = rest.trim().split(" ")
      const name = basename(String(words[0]))
      return {
        pid: Number(pid),
        started,
        parent: Number(parent),
        group: Number(group),
        name,
        commandLine: () => name,
        variable: (wanted) => valueIn(words, wanted),
      }
    })
  } catch {
    // `ps` fails when the selection is empty.
    return []
  }
}

const macOs: ProcessTable = { all: () => askPs("-ax"), one: (pid) => askPs("-p", String(pid))[0] }

export const processTable: ProcessTable = process.platform === "linux" ? linux : macOs

export const isLiving = ({ pid, started }: ProcessIdentity): boolean => processTable.one(pid)?.started === started

/** Some processes, with their descendants and the rest of their sessions. */
export const withKin = (
  some: ReadonlyArray<ProcessEntry>,
  among: ReadonlyArray<ProcessEntry>,
): ReadonlySet<ProcessEntry> => {
  const found = new Set(some)
  // A set's iterator visits what is added on the way.
  for (const member of found) {
    for (const entry of among) if (entry.parent === member.pid || entry.group === member.group) found.add(entry)
  }
  return found
}
