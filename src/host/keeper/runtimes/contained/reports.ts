import { REPORT_BYTE } from "./scripts.ts"

const LONGEST_REPORT_BYTES = 128

/** Takes a lane's stdout in chunks of any size, and parts the lane's reports from what its programs wrote. */
export const splitReports = (
  nonce: string,
  onOutput: (bytes: Buffer) => void,
  onReport: (report: string) => void,
): ((chunk: Buffer) => void) => {
  const marker = Buffer.concat([Buffer.of(REPORT_BYTE), Buffer.from(nonce)])
  let undecided: Buffer = Buffer.alloc(0)

  /** Where a report begins, or may yet turn out to begin. */
  const reportStart = (bytes: Buffer): number => {
    const whole = bytes.indexOf(marker)
    if (whole >= 0) return whole
    const last = bytes.lastIndexOf(REPORT_BYTE)
    return last >= 0 && marker.subarray(0, bytes.length - last).equals(bytes.subarray(last)) ? last : bytes.length
  }

  return (chunk) => {
    undecided = undecided.length === 0 ? chunk : Buffer.concat([undecided, chunk])
    while (undecided.length > 0) {
      const start = reportStart(undecided)
      if (start > 0) onOutput(undecided.subarray(0, start))
      undecided = undecided.subarray(start)
      const end = undecided.indexOf("\n")
      if (end < 0 && undecided.length <= LONGEST_REPORT_BYTES) return
      const report = undecided.toString("latin1", marker.length, end)
      undecided = undecided.subarray(end < 0 ? marker.length : end + 1)
      if (end >= 0) onReport(report)
    }
  }
}
