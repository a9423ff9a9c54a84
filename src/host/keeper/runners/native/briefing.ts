import { dirname } from "node:path"
import * as Effect from "effect/Effect"
import type { RunFailure } from "../../run-failure.ts"
import type { Launch, Prompt } from "../runner.ts"

// What every agent is given, before it is put into that agent's own format.

/** The host's own MCP server. It checks every call itself, so its tools raise no permission request. */
export const HOST_SERVER = "drover"

/** Its tools can wait for other sessions, far past the minute that agents give a call. */
export const HOST_TOOL_TIMEOUT_SECONDS = 24 * 60 * 60

export const hasHostServer = ({ mcpServers }: Launch): boolean => mcpServers.some(({ name }) => name === HOST_SERVER)

const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/

export interface ModelMessage {
  readonly text: string
  /** In base64. */
  readonly images: ReadonlyArray<{ readonly mediaType: string; readonly data: string }>
}

/** Images of the types that models take go into the message. Every attachment is also named by its path. */
export const messageOf = ({ text, attachments }: Prompt): Effect.Effect<ModelMessage, RunFailure> =>
  Effect.forEach(
    attachments.filter(({ mediaType }) => IMAGE_TYPE.test(mediaType)),
    ({ mediaType, content }) => Effect.map(content, (bytes) => ({ mediaType, data: bytes.toString("base64") })),
  ).pipe(
    Effect.map((images) => ({
      text: [text, ...attachments.map(({ path }) => `Attached file: ${path}`)].join("\n\n"),
      images,
    })),
  )

export const instructionsOf = ({ definition, bindings }: Launch): string | undefined => {
  const folders = bindings.map(({ name, path }) => `You may also work in the folder "${name}", at ${path}`)
  return [definition.instructions, ...folders].filter(Boolean).join("\n\n") || undefined
}

/** The folders beside the workspace that the agent reads without asking: the bindings, and that of the attachments. */
export const furtherFolders = ({ place, bindings }: Launch): Effect.Effect<ReadonlyArray<string>, RunFailure> =>
  Effect.map(place.provide("attachments/.keep", ""), (file) => [...bindings.map(({ path }) => path), dirname(file)])
