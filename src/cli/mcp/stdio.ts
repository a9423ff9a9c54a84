import { Writable } from "node:stream"
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio"
import { escapeLineBreaks } from "../../domain/json-line.ts"

/** The SDK's transport, with each message one line to every reader. */
export const stdioTransport = (): StdioServerTransport => {
  const lines = new Writable({
    decodeStrings: false,
    write: (json: string, _, done) => void process.stdout.write(escapeLineBreaks(json), done),
  })
  process.stdout.on("error", (cause) => lines.destroy(cause))
  return new StdioServerTransport(process.stdin, lines)
}
