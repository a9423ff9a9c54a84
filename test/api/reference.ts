import { readFileSync } from "node:fs"
import { join } from "node:path"
import Ajv from "ajv/dist/2020.js"
import { repository } from "../support/build-programs.ts"

export const openApiPath = join(repository, "docs/reference/openapi.json")
export const openApi = JSON.parse(readFileSync(openApiPath, "utf8"))

const ajv = new Ajv({ strict: false, inlineRefs: false, code: { optimize: false } }).addSchema(openApi, "api")

/** What is wrong with a value, by the schema at a place in the OpenAPI file. */
const faults = (value, ...place) => {
  const pointer = place.map((part) => part.replaceAll("/", "~1")).join("/")
  const validate = ajv.getSchema(`api#/${pointer}/schema`)
  return validate(value) ? [] : validate.errors.map(({ instancePath, message }) => `${instancePath} ${message}`)
}

export const requestFaults = (name, input) =>
  faults(input, "paths", `/v2/${name}`, "post", "requestBody", "content", "application/json")

/** For a stream, `value` is one of its lines. */
export const replyFaults = (name, status, contentType, value) =>
  status === 200
    ? faults(value, "paths", `/v2/${name}`, "post", "responses", "200", "content", contentType)
    : faults(value, "components", "responses", "Refusal", "content", contentType)
