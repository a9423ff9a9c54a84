import type { Duplex } from "node:stream"
import * as Effect from "effect/Effect"
import type { Wire } from "./protocol.ts"
import { readLines } from "./runners/json-lines.ts"

/** A wire of JSON lines. A line that a crash cut short is dropped, as is all that follows one which is not JSON. */
export const wireOver = <Outgoing, Incoming>(socket: Duplex): Wire<Outgoing, Incoming> => {
  socket.on("error", () => {})
  return {
    send: (message) => {
      if (socket.writable) socket.write(`${JSON.stringify(message)}\n`)
    },
    listen: (onMessage, onClose) => {
      const onLine = (line: string): void => {
        let message: Incoming
        try {
          message = JSON.parse(line)
        } catch {
          return void socket.destroy()
        }
        onMessage(message)
      }
      Effect.runFork(readLines(socket, onLine))
      socket.once("close", onClose)
    },
    close: () => void socket.destroy(),
  }
}
