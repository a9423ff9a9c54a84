import { execFile } from "node:child_process"
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { promisify } from "node:util"
import * as AST from "effect/SchemaAST"
import { comment, TypeWriter } from "./build-schema-types.ts"
import { lineOfKind, type MethodTraits, methodTraits } from "./src/cli/client/library/traits.ts"
import { eventDeclarations } from "./src/domain/events/index.ts"
import { operationNames, operations } from "./src/domain/operations/index.ts"
import { exitCodes, kindOfCode } from "./src/domain/refusal.ts"

// Writes the package's declarations, for users who have no Effect. The compiler emits those of the hand-written files.
// The two files whose types come from schemas are spelled out from those schemas instead.

const ENTRY = "cli/client/main.ts"
const SHAPES = "domain/shapes.ts"
const METHODS = "cli/client/library/methods.ts"

const inFolder = (folder: string): ReadonlyArray<string> => readdirSync(folder).map((name) => `${folder}/${name}`)

const pascalCase = (name: string): string =>
  name.replace(/(?:^|[-._])(.)/g, (_, letter: string) => letter.toUpperCase())

const union = (name: string, members: ReadonlyArray<string>): string =>
  `export type ${name} =\n${members.map((member) => `  | ${member}\n`).join("")}`

const quoted = (texts: object): ReadonlyArray<string> => Object.keys(texts).map((text) => JSON.stringify(text))

const EVENT_HEAD = `/** What every event has. */
export interface EventHead {
  readonly kind: "event"
  /** A watch after this cursor goes on with the next event. */
  readonly cursor: Cursor
  /** In milliseconds since 1970. */
  readonly timestamp: number
  readonly caller: string
  readonly sessionId?: string | undefined
  readonly runId?: string | undefined
}
`

const declareEvents = (writer: TypeWriter): void => {
  const declare = (type: string, description: string, fields: ReadonlyArray<AST.PropertySignature>): string => {
    const name = `${pascalCase(type)}Event`
    const session = /^(host\.|profile\.|undecodable)/.test(type) ? "" : "  readonly sessionId: string\n"
    const body = `  readonly type: "${type}"\n${session}  readonly data: ${writer.fields(fields, "  ")}\n`
    return writer.add(name, `${comment(description)}export interface ${name} extends EventHead {\n${body}}\n`)
  }
  const events = Object.entries(eventDeclarations).map(([type, { description, data, text }]) =>
    declare(type, description, [data.ast, AST.partial(text.ast)].flatMap(AST.getPropertySignatures)),
  )
  const undecodable = declare("undecodable", "Stands in for a stored event that the host cannot read.", [])
  const about = "An event. Its free text is absent once it is erased, and for a caller that may not read it."
  writer.add("EventHead", EVENT_HEAD)
  writer.add("LogEvent", comment(about) + union("LogEvent", [...events, undecodable]))
}

const declareOperations = (writer: TypeWriter): void => {
  for (const side of ["input", "outcome"] as const) {
    const suffix = pascalCase(side)
    const rows = operationNames
      .filter((name) => name !== "watch" || side === "input")
      .map((name) => {
        const result = side === "outcome" ? lineOfKind(name, "result") : undefined
        return `  "${name}": ${writer.declare(pascalCase(name) + suffix, result ?? operations[name][side].ast)}\n`
      })
    const lookup = `export type ${suffix}Of<Name extends keyof ${suffix}s> = ${suffix}s[Name]\n`
    writer.add(`${suffix}s`, `export interface ${suffix}s {\n${rows.join("")}}\n${lookup}`)
  }
}

const methodOf = (writer: TypeWriter, { method, operation, style }: MethodTraits): string => {
  const { input, description } = operations[operation]
  const name = pascalCase(operation)
  const fields = AST.getPropertySignatures(input.ast)
  const taken = fields.find(({ name }) => name === "key" || name === "signal" || name === "onProgress")
  if (taken) throw new Error(`The client keeps "${String(taken.name)}" for itself, so ${operation} cannot take it.`)
  const progress = lineOfKind(operation, "progress")
  const options = progress ? `ProgressOptions<Shapes.${writer.declare(`${name}Progress`, progress)}>` : "CallOptions"
  const outcome = `Shapes.${name}Outcome${style === "command" ? " & Receipt" : ""}`
  const result = `${style === "lines" ? "AsyncIterableIterator" : "Promise"}<${outcome}>`
  const parameter = `input${fields.every(({ isOptional }) => isOptional) ? "?" : ""}: Shapes.${name}Input & ${options}`
  return `${comment(description, "  ")}  ${method}(${parameter}): ${result}\n`
}

const spelledOut = async (): Promise<Readonly<Record<string, string>>> => {
  const files = ["src/domain/values.ts", ...inFolder("src/domain/operations")]
  const writer = new TypeWriter(await Promise.all(files.map((file) => import(`./${file}`))))
  writer.add("RefusalKind", union("RefusalKind", quoted(exitCodes)))
  writer.add("RefusalCode", union("RefusalCode", quoted(kindOfCode)))
  declareEvents(writer)
  declareOperations(writer)
  // Of a watch's records only the delta is public.
  writer.declare("Delta", lineOfKind("watch", "delta") ?? AST.neverKeyword)
  const methods = `import type * as Shapes from "../../../${SHAPES}"
import type { CallOptions, ProgressOptions, Receipt } from "./options.ts"

/** A method for each operation. */
export interface Operations {\n${methodTraits.map((traits) => methodOf(writer, traits)).join("")}}\n`
  return { [SHAPES]: writer.text, [METHODS]: methods }
}

const emit = (folder: string): Promise<unknown> => {
  const files = [`src/${ENTRY}`, ...inFolder("src/cli/client/library"), ...inFolder("src/domain/view")]
  const flags = "--ignoreConfig --declaration --emitDeclarationOnly --noCheck --noResolve --rootDir src".split(" ")
  return promisify(execFile)(process.execPath, [
    "node_modules/typescript/bin/tsc",
    ...flags,
    "--outDir",
    folder,
    ...files,
  ])
}

export const buildTypes = async (out: string): Promise<void> => {
  const emitted = mkdtempSync(join(tmpdir(), "drover-types-"))
  try {
    const [generated] = await Promise.all([spelledOut(), emit(emitted)])
    // A set's loop also visits what is added during it, so this ships just the files that the entry leads to.
    const reached = new Set([ENTRY])
    for (const source of reached) {
      const file = source.replace(/\.ts$/, ".d.ts")
      const text = generated[source] ?? readFileSync(join(emitted, file), "utf8")
      const shipped = text.replace(/(?<=from ")[^"]+(?=")/g, (path) => {
        if (!path.startsWith(".")) throw new Error(`src/${source} is public, so its types cannot come from ${path}.`)
        reached.add(join(dirname(source), path))
        return path.replace(/\.ts$/, ".js")
      })
      mkdirSync(dirname(join(out, file)), { recursive: true })
      writeFileSync(join(out, file), shipped)
    }
  } finally {
    rmSync(emitted, { recursive: true })
  }
}
