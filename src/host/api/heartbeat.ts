import type { IncomingMessage, ServerResponse } from "node:http"

/**
 * `fetch` names itself with `Sec-Fetch-Mode`, and any other client may ask. The rest get no interim reply,
 * because some, such as Python's `http.client`, would take it for the final one.
 */
const takesInterimReplies = ({ headers }: IncomingMessage): boolean =>
  headers["sec-fetch-mode"] !== undefined || /\bprocessing\b/i.test(String(headers.prefer))

/**
 * Sends `102 Processing` until the reply begins. Node's `fetch` gives up after 300 s without a status line, and counts
 * anew from each of these. An early 200 would do the same, but a wait that failed later could not say so by its status.
 */
export const beatUntilReply = (request: IncomingMessage, response: ServerResponse, seconds: number): void => {
  if (!takesInterimReplies(request)) return
  const timer = setInterval(() => {
    if (!response.headersSent) response.writeProcessing()
  }, seconds * 1000)
  response.once("close", () => clearInterval(timer))
}
