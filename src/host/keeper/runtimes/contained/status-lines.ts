import { STATUS_BYTE } from "./scripts.ts"

const LONGEST_STATUS_BYTES = 128

/** Takes a lane's stdout in chunks of any size, and parts the lane's status lines from what its programs wrote. */
export const splitStatusLines = (
  nonce: string,
  onOutput: (bytes: Buffer) => void,
  onStatus: (statusLine: string) => void,
): ((chunk: Buffer) => void) => {
  const marker = Buffer.concat([Buffer.of(STATUS_BYTE), Buffer.from(nonce)])
  let undecided: Buffer = Buffer.alloc(0)

  /** Where a status line begins, or may yet turn out to begin. */
  const statusStart = (bytes: Buffer): number => {
    const whole = bytes.indexOf(marker)
    if (whole >= 0) return whole
    const last = bytes.lastIndexOf(STATUS_BYTE)
    return last >= 0 && marker.subarray(0, bytes.length - last).equals(bytes.subarray(last)) ? last : bytes.length
  }

  return (chunk) => {
    undecided = undecided.length === 0 ? chunk : Buffer.concat([undecided, chunk])
    while (undecided.length > 0) {
      const start = statusStart(undecided)
      if (start > 0) onOutput(undecided.subarray(0, start))
      undecided = undecided.subarray(start)
      const end = undecided.indexOf("\n")
      if (end < 0 && undecided.length <= LONGEST_STATUS_BYTES) return
      const statusLine = undecided.toString("latin1", marker.length, end)
      undecided = undecided.subarray(end < 0 ? marker.length : end + 1)
      if (end >= 0) onStatus(statusLine)
    }
  }
}
