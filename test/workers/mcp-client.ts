import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { expect, onTestFinished } from "vitest"
import { script } from "../support/home.ts"

export const connect = async (home, server) => {
  const client = new Client({ name: "test", version: "1" })
  const transport = new StdioClientTransport({ ...server, env: { ...home.env, ...server.env }, cwd: home.work })
  await client.connect(transport)
  onTestFinished(() => client.close())
  const call = async (name, given) => {
    const { content, isError } = await client.callTool({ name, arguments: given })
    const result = JSON.parse(content[0].text)
    expect(isError === true).toBe(result.error !== undefined)
    return result
  }
  return { client, pid: transport.pid, call, tools: (await client.listTools()).tools }
}

/** Starts the server that the host gave a session's agent, as that agent would. */
export const connectAs = async (home, sessionId) => {
  const [{ command, args, env }] = JSON.parse(atob((await home.event(sessionId, "output.text")).data.text)).mcpServers
  const variables = { DROVER_AGENT_RUN: "1", ...Object.fromEntries(env.map(({ name, value }) => [name, value])) }
  return { ...(await connect(home, { command, args, env: variables })), command, args, env: variables }
}

export const showServer = script({ leakOpening: true }, { tool: "end of item" }, { gate: "never" })
