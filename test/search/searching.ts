import { execFileSync } from "node:child_process"
import { boundary, ownerOf, saying } from "../access/profiles.ts"

export const childrenOf = (pid, title) =>
  execFileSync("ps", ["-A", "-o", "pid=,ppid=,command="], { encoding: "utf8" })
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(([, parent, command]) => Number(parent) === pid && command === title)
    .map(([child]) => Number(child))

export const indexerOf = async (home) => childrenOf((await ownerOf(home).ok("host-status")).pid, "drover-indexer")[0]

/** Runs one turn in a new session, and gives the session's id. */
export const converse = async (home, agent, text, settings = {}) => {
  const launch = { directory: home.work, agent, authorization: "yolo", ...saying(text), ...settings }
  const { sessionId } = await ownerOf(home).ok("launch", launch)
  await boundary(home, sessionId)
  return sessionId
}

export const idsOf = ({ sessions }) => sessions.map(({ sessionId }) => sessionId)

export const found = async (home, query, more = {}) =>
  idsOf(await ownerOf(home).ok("search", { query, mode: "lexical", ...more }))
