import * as Effect from "effect/Effect"
import { escapeControls, Output, styled, type Text } from "./output.ts"

const NARROWEST_COLUMNS = 12

/** Cuts a line of styled text to the terminal's width, less the columns that the rest of its line takes. */
export const clip = (line: Text, takenColumns = 0): Effect.Effect<Text, never, Output> =>
  Effect.gen(function* () {
    let room = Math.max(NARROWEST_COLUMNS, (yield* Output).out.columns() - takenColumns) - "…".length
    if (room === Number.POSITIVE_INFINITY) return line
    const measure = /^[ -~…]*$/.test(JSON.stringify(line))
      ? (text: string): number => text.length
      : (yield* Effect.promise(() => import("string-width"))).default
    const take = (text: string): string => {
      let kept = ""
      for (const character of room < 0 ? "" : escapeControls(text)) {
        room -= measure(character)
        if (room < 0) return `${kept}…`
        kept += character
      }
      return kept
    }
    const cut = (text: Text = ""): Text =>
      typeof text === "string" ? take(text) : "style" in text ? styled(text.style, take(text.text)) : text.map(cut)
    return cut(line)
  })
