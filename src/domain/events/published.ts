import * as Schema from "effect/Schema"
import { eventDeclarations } from "./index.ts"

export interface PublishedEvent {
  readonly type: string
  readonly description: string
  readonly data: Schema.Schema.AnyNoContext
}

/** Each event as a watcher gets it. Its free text is absent once it is erased, and for a caller that may not read it. */
export const publishedEvents = (): ReadonlyArray<PublishedEvent> =>
  Object.entries(eventDeclarations).map(([type, declaration]) => {
    const structure: Schema.Schema.AnyNoContext = declaration.data
    const text: Schema.Schema.AnyNoContext = declaration.text
    return { type, description: declaration.description, data: Schema.extend(structure, Schema.partial(text)) }
  })
