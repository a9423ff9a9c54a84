import { boundary, launch, ownerOf, saying } from "./profiles.ts"

/** Each puts a new session into a state that samples.ts names, and gives its ids. */
export const stages = {
  idle: async (home) => {
    const { sessionId } = await launch(home, ownerOf(home), "true", { authorization: "yolo" })
    await boundary(home, sessionId)
    return { sessionId }
  },
  running: async (home) => {
    const { sessionId } = await launch(home, ownerOf(home), "cat", { authorization: "yolo" })
    const { followUpId, queueRevision } = await ownerOf(home).ok("follow-up", { sessionId, ...saying("true") })
    return { sessionId, followUpId, queueRevision }
  },
  asking: async (home) => {
    const { sessionId } = await launch(home, ownerOf(home), "true")
    return { sessionId, requestId: (await boundary(home, sessionId)).pending_requests[0].id }
  },
  exported: async (home) => {
    const { sessionId } = await stages.idle(home)
    const destination = `${home.work}/${sessionId}`
    const { exportOperationId } = await ownerOf(home).ok("export-create", { sessionId, destination, format: "jsonl" })
    await ownerOf(home).ok("export-wait", { sessionId, exportOperationId })
    return { sessionId, exportOperationId }
  },
  serving: async (home) => {
    const { sessionId } = await stages.idle(home)
    await ownerOf(home).ok("start", { sessionId, ...saying("sleep 300 >/dev/null &"), authorization: "yolo" })
    await home.event(sessionId, "jobs.running")
    return { sessionId }
  },
  working: (home) => worker(home, "cat"),
  ready: async (home) => {
    const { sessionId } = await worker(home, "true")
    await boundary(home, sessionId)
    return { sessionId }
  },
  accepted: async (home) => {
    const { sessionId } = await stages.ready(home)
    await ownerOf(home).ok("delegations-accept", { delegationId: sessionId.replace("dr", "dl"), revision: 1 })
    return { sessionId }
  },
}

const worker = async (home, text) => {
  const { sessionId: parent } = await stages.running(home)
  const spawning = { sessionId: parent, ...saying(text), authorization: "yolo", workspace: "new-worktree" }
  const { sessionId } = await ownerOf(home).ok("spawn", spawning)
  await ownerOf(home).ok("interrupt", { sessionId: parent })
  return { sessionId }
}
