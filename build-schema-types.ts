import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"

// Spells schemas as plain TypeScript. Refinements and brands fall away, so that users pass plain strings.

/** Annotating a schema copies its node and keeps its parts, so these tell it again. */
const identityOf = (ast: AST.AST): object | undefined => {
  if (AST.isTypeLiteral(ast) && ast.propertySignatures.length > 0) return ast.propertySignatures
  return AST.isUnion(ast) && !ast.types.every(AST.isLiteral) ? ast.types : undefined
}

export const comment = (text: string | undefined, indent = ""): string =>
  text === undefined ? "" : `${indent}/** ${text.replaceAll("*/", "*\\/")} */\n`

/** Effect describes its own keywords and filters, as in "a string", and those do not begin as a sentence does. */
const descriptionOf = (field: AST.PropertySignature): string | undefined =>
  [field, field.type, ...(AST.isUnion(field.type) ? field.type.types : [])]
    .map((annotated) => Option.getOrUndefined(AST.getDescriptionAnnotation(annotated)))
    .find((text) => text !== undefined && /^[A-Z`]/.test(text))

export class TypeWriter {
  readonly #names = new Map<object, string>()
  readonly #declarations = new Map<string, string>()

  /** A schema that one of the modules exports is called by that name. */
  constructor(modules: ReadonlyArray<object>) {
    for (const [name, value] of modules.flatMap((module) => Object.entries(module))) {
      const identity = Schema.isSchema(value) && /^[A-Z]/.test(name) && identityOf(value.ast)
      if (identity && ![...this.#names.values()].includes(name)) this.#names.set(identity, name)
    }
  }

  get text(): string {
    return [...this.#declarations.values()].join("\n")
  }

  add(name: string, declaration: string): string {
    if (this.#declarations.has(name)) throw new Error(`Two public types are called ${name}.`)
    this.#declarations.set(name, declaration)
    return name
  }

  declare(name: string, ast: AST.AST): string {
    const body = this.#spell(ast, "")
    return this.add(
      name,
      body.startsWith("{") && !AST.isUnion(ast)
        ? `export interface ${name} ${body}\n`
        : `export type ${name} = ${body}\n`,
    )
  }

  fields(fields: ReadonlyArray<AST.PropertySignature>, indent: string): string {
    const inner = `${indent}  `
    const lines = fields.map((field) => {
      const name = /^\w+$/.test(String(field.name)) ? String(field.name) : JSON.stringify(field.name)
      const type = this.type(field.type, inner)
      return `${comment(descriptionOf(field), inner)}${inner}readonly ${name}${field.isOptional ? "?" : ""}: ${type}\n`
    })
    return lines.length === 0 ? "{}" : `{\n${lines.join("")}${indent}}`
  }

  type(ast: AST.AST, indent = ""): string {
    const identity = identityOf(ast)
    const name = identity && this.#names.get(identity)
    if (name === undefined) return this.#spell(ast, indent)
    return this.#declarations.has(name) ? name : this.declare(name, ast)
  }

  #spell(ast: AST.AST, indent: string): string {
    switch (ast._tag) {
      case "StringKeyword":
      case "TemplateLiteral":
        return "string"
      case "NumberKeyword":
      case "BooleanKeyword":
      case "UndefinedKeyword":
      case "UnknownKeyword":
      case "NeverKeyword":
        return ast._tag.replace("Keyword", "").toLowerCase()
      case "Literal":
        return JSON.stringify(ast.literal)
      // What travels is the encoded side.
      case "Refinement":
      case "Transformation":
        return this.type(ast.from, indent)
      case "Union":
        return [...new Set(ast.types.map((member) => this.type(member, indent)))].join(" | ")
      case "TupleType": {
        const elements = ast.elements.map(({ type }) => this.type(type, indent))
        const rest = ast.rest.map(({ type }) => `ReadonlyArray<${this.type(type, indent)}>`)
        return elements.length === 0
          ? rest.join("")
          : `readonly [${[...elements, ...rest.map((type) => `...${type}`)].join(", ")}]`
      }
      case "TypeLiteral": {
        const [index] = ast.indexSignatures
        return index === undefined || ast.propertySignatures.length > 0
          ? this.fields(ast.propertySignatures, indent)
          : `Readonly<Record<string, ${this.type(index.type, indent)}>>`
      }
      default:
        throw new Error(`A public type cannot be spelled from a ${ast._tag}: ${ast}`)
    }
  }
}
