import { createReadStream } from "node:fs"
import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import { formatBytes, limits } from "../../domain/limits.ts"
import type { CallerEnvironment, Message } from "../../domain/operations/control.ts"
import { asRefusal, messageOf, Refusal, refusal } from "../../domain/refusal.ts"
import type { Variables } from "../../domain/values.ts"
import { isOwner } from "../client/credentials.ts"
import { reasonOf } from "../client/file-errors.ts"
import type { Client } from "../client/service.ts"
import { exactlyOne, given } from "../parsing/alternatives.ts"
import type { ValuesOf } from "../parsing/command.ts"
import type { Flag } from "../parsing/flags.ts"
import { flag } from "../parsing/flags.ts"
import { usageError } from "../parsing/parse.ts"

// Where a command's text and environment come from. Files are read here, and attachments by the host.

/** UTF-16 with CRLF line endings can take four bytes for one. */
const LARGEST_TEXT_FILE_BYTES = 4 * limits.inputBytes + 2

const tooLarge = (name: string): Refusal =>
  refusal(
    "input_too_large",
    `${name} is over the limit of ${formatBytes(limits.inputBytes)} for an input. Attach it with --attach instead.`,
  )

/** Reads a file, or stdin without one, and gives up as soon as it is past the limit. */
export const readText = (file: string | undefined): Effect.Effect<string, Refusal> => {
  const name = file ?? "Standard input"
  return Effect.tryPromise({
    try: async () => {
      const chunks: Array<Buffer> = []
      let bytes = 0
      for await (const chunk of file === undefined ? process.stdin : createReadStream(file)) {
        bytes += chunk.length
        if (bytes > LARGEST_TEXT_FILE_BYTES) throw tooLarge(name)
        chunks.push(chunk)
      }
      const text = (await import("../../domain/text.ts")).decodeText(Buffer.concat(chunks), name)
      if (Buffer.byteLength(text) > limits.inputBytes) throw tooLarge(name)
      return text
    },
    catch: (cause) =>
      cause instanceof Refusal ? cause : refusal("file_unreadable", `Cannot read ${name}: ${reasonOf(cause)}.`),
  })
}

const isTooDeep = (value: unknown, depth: number): boolean =>
  typeof value === "object" &&
  value !== null &&
  (depth === 0 || Object.values(value).some((child) => isTooDeep(child, depth - 1)))

export const parseJson = (text: string, name: string): Effect.Effect<unknown, Refusal> =>
  Effect.try({
    try: (): unknown => JSON.parse(text),
    catch: (cause) => usageError(`${name} is not JSON: ${messageOf(cause)}`),
  }).pipe(
    Effect.filterOrFail(
      (value) => !isTooDeep(value, limits.jsonDepth),
      () => usageError(`${name} is nested more than ${limits.jsonDepth} levels deep.`),
    ),
  )

const stdin = flag.switch("stdin", "Read the text from standard input")
const attach = flag.list("attach", "FILE", "Attach a file")

const withAttachments = ({ text, attachments = [] }: Message, more: ReadonlyArray<string>): Message => {
  const paths = [...attachments, ...more].map((path) => resolve(path))
  return { text, attachments: paths.length > 0 ? paths : undefined }
}

export const taskFlags = {
  task: flag.text("task", "TEXT", "The task, instead of the operand"),
  taskFile: flag.text("task-file", "FILE", "Read the task from a file"),
  stdin,
  attach,
}

export const readTask = (
  operand: string | undefined,
  flags: ValuesOf<typeof taskFlags>,
): Effect.Effect<Message, Refusal> =>
  exactlyOne("task", {
    "an operand": given(operand, Effect.succeed),
    "--task": given(flags.task, Effect.succeed),
    "--task-file": given(flags.taskFile, readText),
    "--stdin": flags.stdin && readText(undefined),
  }).pipe(Effect.map((text) => withAttachments({ text }, flags.attach)))

export const messageFlags = {
  text: flag.text("text", "TEXT", "The message"),
  inputFile: flag.text("input-file", "FILE", "Read the message from a file"),
  stdin,
  requestJson: flag.text("request-json", "JSON", 'The message as {"text":"…","attachments":["PATH"]}'),
  attach,
}

const isMessage = (value: unknown): value is Message => {
  if (typeof value !== "object" || value === null) return false
  const { text, attachments = [], ...others } = value as Record<string, unknown>
  const arePaths = Array.isArray(attachments) && attachments.every((path) => typeof path === "string")
  return typeof text === "string" && arePaths && Object.keys(others).length === 0
}

export const readMessage = (flags: ValuesOf<typeof messageFlags>): Effect.Effect<Message, Refusal> => {
  const plain = (text: string): Message => ({ text })
  return exactlyOne<Message>("message", {
    "--text": given(flags.text, (text) => Effect.succeed({ text })),
    "--input-file": given(flags.inputFile, (file) => Effect.map(readText(file), plain)),
    "--stdin": flags.stdin && Effect.map(readText(undefined), plain),
    "--request-json": given(flags.requestJson, (json) =>
      Effect.filterOrFail(parseJson(json, "--request-json"), isMessage, () =>
        usageError('--request-json takes {"text":"…","attachments":["PATH"]}.'),
      ),
    ),
  }).pipe(Effect.map((message) => withAttachments(message, flags.attach)))
}

/** Splits NAME=VALUE at its first equals sign. The value may be a secret, so an error never quotes it. */
export const splitAssignment = (
  { name, placeholder }: Flag<unknown>,
  assignment: string,
): Effect.Effect<readonly [string, string], Refusal> => {
  const at = assignment.indexOf("=")
  return at > 0
    ? Effect.succeed([assignment.slice(0, at), assignment.slice(at + 1)])
    : usageError(`--${name} takes ${placeholder}.`)
}

export const environmentFlags = {
  env: flag.list("env", "NAME=VALUE", "Set a variable for the agent"),
  envFile: flag.list("env-file", "FILE", "Read variables from a file"),
  connection: flag.text("connection", "NAME", "Use an env file named in config.json"),
  allowHostDocker: flag.switch("allow-host-docker", "Let an agent that declares hostDocker use your container engine"),
}

const readEnvFile = (file: string, earlier: Variables): Effect.Effect<Variables, Refusal> =>
  Effect.flatMap(readText(file), (text) =>
    Effect.tryPromise({
      try: async () => {
        const { parseEnvFile } = await import("../../domain/env-file.ts")
        return { ...earlier, ...parseEnvFile(text, file, { ...process.env, ...earlier }) }
      },
      catch: asRefusal,
    }),
  )

export const readEnvironment = ({
  env,
  envFile,
  connection,
  allowHostDocker,
}: ValuesOf<typeof environmentFlags>): Effect.Effect<CallerEnvironment | undefined, Refusal, Client> =>
  Effect.gen(function* () {
    if (!(yield* isOwner)) {
      const isGiven = env.length > 0 || envFile.length > 0 || connection !== undefined || allowHostDocker
      return isGiven ? yield* refusal("owner_only", "Only the owner can give an agent an environment.") : undefined
    }
    let fromFiles: Variables = {}
    for (const file of envFile) fromFiles = yield* readEnvFile(file, fromFiles)
    const assignments = yield* Effect.forEach(env, (assignment) => splitAssignment(environmentFlags.env, assignment))
    const overrides = { ...fromFiles, ...Object.fromEntries(assignments) }
    return { inherited: process.env as Record<string, string>, connection, overrides, allowHostDocker }
  })
