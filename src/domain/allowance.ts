// A process hands its nice level and its limits to its children, and without privileges it cannot win either back.
// So a host that has less than a caller cannot make that up to the caller's agent. It can only give way to a new host.

/** The priority, and then each limit that can make an agent's work fail. More is freer. */
export type Allowance = ReadonlyArray<number>

const LIMITS = ["cpu time", "file size", "data size", "processes", "open files", "address space"]

/** `limits` is the text of Linux's /proc/PID/limits, which macOS does not have. */
export const allowanceOf = (nice: number, limits: string | undefined): Allowance => [
  -nice,
  ...LIMITS.map((name) => Number(limits?.match(`Max ${name} +(\\d+)`)?.[1] ?? Number.POSITIVE_INFINITY)),
]

export const formatAllowance = (allowance: Allowance): string => allowance.join(" ")

/** Whether the allowance that another process wrote out is greater in any respect. */
export const exceeds = (written: string, own: Allowance): boolean =>
  written.split(" ").some((amount, at) => Number(amount) > (own[at] ?? Number.POSITIVE_INFINITY))
