export const KiB = 1024
export const MiB = 1024 * KiB

/** Every bound that a user can meet, named with its unit. */
export const limits = {
  inputBytes: 4 * MiB,
  attachmentsPerInput: 32,
  attachmentBytes: 20 * MiB,
  queueEntries: 256,
  queueBytes: 32 * MiB,
  unreadSteers: 64,
  unreadReports: 64,
  runningExports: 16,
  pendingRequests: 256,
  standingGrants: 1024,
  pageRecords: 500,
  pageBytes: 4 * MiB,
  recordBytes: 32 * MiB,
  itemBytes: 4 * MiB,
  toolOutputBytes: 4 * MiB,
  finalReplyBytes: 32 * MiB,
  /** So much of an agent's output waits in its keeper for a host. Past that, the agent waits. */
  unacknowledgedBytes: 32 * MiB,
  /** A session may have more jobs, and all of them are ended. */
  jobsListed: 50,
  agentLineBytes: 128 * MiB,
  /** JSON can spell one byte of an input with six. */
  requestBodyBytes: 26 * MiB,
  settingsFileBytes: 1 * MiB,
  /** These three bound the untracked files that a checkpoint of a shared checkout keeps. */
  checkpointFileBytes: 8 * MiB,
  checkpointBytes: 64 * MiB,
  checkpointFiles: 5000,
  titleCharacters: 200,
  nameCharacters: 1024,
  bindings: 64,
  queryCharacters: 4096,
  keyCharacters: 256,
  sessionsPerWait: 500,
  jsonDepth: 64,
  /** The longest delay that a Node timer can hold. */
  timerMs: 2 ** 31 - 1,
} as const

export const formatBytes = (bytes: number): string => {
  if (bytes >= MiB) return `${Number((bytes / MiB).toFixed(1))} MiB`
  return bytes >= KiB ? `${Number((bytes / KiB).toFixed(1))} KiB` : `${bytes} bytes`
}
