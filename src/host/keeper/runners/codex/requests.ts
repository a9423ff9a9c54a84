import { elicitationRequest, elicitationResult, readElicitation } from "../elicitation.ts"
import { asObject, asObjects, asOptionalText, asText, type JsonObject } from "../json-values.ts"
import type { Signals } from "../native/signals.ts"
import { questionRequest, toolPermission } from "../native/tool-calls.ts"
import type { AgentRequest, Answer } from "../runner.ts"
import { commandRequest, patchRequest, permissionsRequest } from "./approvals.ts"

const METHOD_NOT_FOUND = -32601

/** The items that have started and not completed, by id. */
export type OpenItems = Map<unknown, JsonObject>

/** What Codex has said of its calls before it asks about one. */
export interface Calls {
  readonly items: OpenItems
  /** The arguments that the model gave each command. Codex sends them only for a thread that this process started. */
  readonly commandArguments: Map<unknown, JsonObject>
}

interface Exchange {
  readonly request: AgentRequest
  readonly result: (answer: Answer) => object
}

const decision = ({ resolution }: Answer): object => ({ decision: resolution === "allowed" ? "accept" : "decline" })

const elicitation = (items: OpenItems, params: JsonObject): Exchange => {
  const meta = asObject(params._meta)
  if (meta.codex_approval_kind !== "mcp_tool_call") {
    const form = readElicitation(params.message ?? params.description, params.url, params.requestedSchema)
    return { request: elicitationRequest(form), result: (answer) => elicitationResult(form, answer) }
  }
  // The request names its tool only in prose.
  const message = asText(params.message)
  const call = [...items.values()].find(
    ({ server, tool }) => server === params.serverName && message.includes(`"${asText(tool)}"`),
  )
  const tool = `mcp__${asText(params.serverName)}__${asOptionalText(call?.tool) ?? message}`
  return {
    request: toolPermission(tool, meta.tool_params ?? call?.arguments),
    result: ({ resolution }) => (resolution === "allowed" ? { action: "accept", content: {} } : { action: "decline" }),
  }
}

const exchangeOf = ({ items, commandArguments }: Calls, method: unknown, params: JsonObject): Exchange | undefined => {
  switch (method) {
    case "item/commandExecution/requestApproval":
      return { request: commandRequest(params, commandArguments.get(params.itemId)), result: decision }
    case "item/fileChange/requestApproval":
      return { request: patchRequest(params, items.get(params.itemId) ?? {}), result: decision }
    case "item/permissions/requestApproval":
      return {
        request: permissionsRequest(params),
        result: ({ resolution }) => ({
          permissions: resolution === "allowed" ? params.permissions : {},
          scope: "turn",
        }),
      }
    case "item/tool/requestUserInput": {
      const questions = asObjects(params.questions)
      const result = ({ answers = [] }: Answer): object => ({
        answers: Object.fromEntries(answers.map((given, index) => [asText(questions[index]?.id), { answers: given }])),
      })
      return { request: questionRequest(questions), result }
    }
    case "mcpServer/elicitation/request":
      return elicitation(items, params)
    default:
      return undefined
  }
}

/** Translates a request of the app server. Each one is answered, since Codex waits for that. */
export const translateRequest = (calls: Calls, { id, method, params }: JsonObject): Signals => {
  const exchange = exchangeOf(calls, method, asObject(params))
  if (exchange === undefined) {
    const error = { code: METHOD_NOT_FOUND, message: "Drover does not support this request." }
    return [{ type: "send", message: { id, error } }]
  }
  return [{ type: "ask", id, request: exchange.request, reply: (answer) => ({ id, result: exchange.result(answer) }) }]
}
