import type { Question } from "../../../domain/values.ts"
import { asObject, asObjects, asOptionalText, asStrings, asText, type JsonObject } from "./json-values.ts"
import type { AgentRequest, Answer } from "./runner.ts"

// ACP and MCP ask the user for input in the same way: a form described in JSON Schema, or a page to visit.

interface Choice {
  readonly const: string
  readonly title?: string | null
}

interface Choices {
  readonly enum?: ReadonlyArray<string> | null
  readonly oneOf?: ReadonlyArray<Choice> | null
  readonly anyOf?: ReadonlyArray<Choice> | null
}

interface Field extends Choices {
  readonly type?: string
  readonly title?: string | null
  readonly description?: string | null
  readonly items?: Choices
}

export interface Elicitation {
  readonly message: string
  readonly url?: string
  readonly requestedSchema?: { readonly properties?: Readonly<Record<string, Field>> }
}

type Value = string | number | boolean | Array<string>

export type ElicitationResult =
  | { readonly action: "accept"; readonly content: Record<string, Value> }
  | { readonly action: "decline" }
  | { readonly action: "cancel" }

const choicesOf = (field: Field): ReadonlyArray<Choice> => {
  if (field.type === "boolean") return [{ const: "yes" }, { const: "no" }]
  const { enum: names, oneOf, anyOf } = field.items ?? field
  return oneOf ?? anyOf ?? names?.map((name) => ({ const: name })) ?? []
}

const questionOf = (message: string, name: string, field: Field, isOnlyField: boolean): Question => {
  const label = field.description ?? field.title ?? (isOnlyField ? undefined : name)
  const options = choicesOf(field).map((choice) => choice.title ?? choice.const)
  return {
    text: label === undefined || label === message ? message : `${message}\n${label}`,
    options: options.length > 0 ? options : undefined,
    multiple: field.type === "array",
    closed: options.length > 0 || undefined,
  }
}

const fieldValue = (field: Field, given: ReadonlyArray<string>): Value => {
  const values = given.map((text) => choicesOf(field).find(({ title }) => title === text)?.const ?? text)
  const text = values.join(", ")
  if (field.type === "array") return values
  if (field.type === "boolean") return text === "yes"
  const isNumeric =
    (field.type === "number" || field.type === "integer") && text.trim() !== "" && Number.isFinite(Number(text))
  return isNumeric ? Number(text) : text
}

const fieldsOf = ({ requestedSchema }: Elicitation): ReadonlyArray<[string, Field]> =>
  Object.entries(requestedSchema?.properties ?? {})

/** A form becomes questions, one for each field, and a page becomes an authentication request. */
export const elicitationRequest = (elicitation: Elicitation): AgentRequest => {
  const { message, url } = elicitation
  if (url !== undefined) return { kind: "authentication", details: { url, instructions: message } }
  const fields = fieldsOf(elicitation)
  const questions = fields.map(([name, field]) => questionOf(message, name, field, fields.length === 1))
  return {
    kind: "question",
    details: { questions: questions.length > 0 ? questions : [{ text: message, multiple: false }] },
  }
}

export const elicitationResult = (
  elicitation: Elicitation,
  { resolution, answers = [] }: Answer,
): ElicitationResult => {
  if (resolution === "cancelled") return { action: "cancel" }
  if (resolution === "denied") return { action: "decline" }
  const filled = fieldsOf(elicitation).flatMap(([name, field], index) =>
    answers[index]?.length ? [[name, fieldValue(field, answers[index])] as const] : [],
  )
  return { action: "accept", content: Object.fromEntries(filled) }
}

const readChoices = ({ enum: names, oneOf, anyOf }: JsonObject): ReadonlyArray<Choice> => [
  ...asStrings(names).map((name) => ({ const: name })),
  ...asObjects(oneOf ?? anyOf).map((choice) => ({ const: asText(choice.const), title: asOptionalText(choice.title) })),
]

const readField = (field: JsonObject): Field => ({
  type: asOptionalText(field.type),
  title: asOptionalText(field.title),
  description: asOptionalText(field.description),
  oneOf: readChoices(field.items === undefined ? field : asObject(field.items)),
})

/** Reads an elicitation whose shape nobody has checked. */
export const readElicitation = (message: unknown, url: unknown, schema: unknown): Elicitation => {
  const fields = Object.entries(asObject(asObject(schema).properties))
  const properties = Object.fromEntries(fields.map(([name, field]) => [name, readField(asObject(field))]))
  return { message: asText(message), url: asOptionalText(url), requestedSchema: { properties } }
}
