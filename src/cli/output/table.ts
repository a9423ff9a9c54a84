import * as Effect from "effect/Effect"
import { escapeControls, Output, type Style, styled, type Text } from "./output.ts"

const GAP = 2
const NARROWEST_LAST_COLUMN = 12

export type Cell = string | { readonly style: Style; readonly text: string }

type Measure = (text: string) => number

const textOf = (cell: Cell): string =>
  escapeControls((typeof cell === "string" ? cell : cell.text).replace(/[\r\n\t]+/g, " "))

/** The Unicode tables take longer to load than most commands take to run, so plain text goes without them. */
const measureFor = (texts: ReadonlyArray<string>): Effect.Effect<Measure> =>
  texts.every((text) => /^[ -~…└]*$/.test(text))
    ? Effect.succeed((text) => text.length)
    : Effect.promise(async () => (await import("string-width")).default)

const shorten = (text: string, width: number, measure: Measure): string => {
  if (measure(text) <= width) return text
  const characters = Array.from(text).slice(0, 2 * width)
  while (measure(characters.join("")) >= width) characters.pop()
  return `${characters.join("")}…`
}

/** Aligned columns. On a terminal the last one is cut to fit. */
export const table = (
  headings: ReadonlyArray<string>,
  rows: ReadonlyArray<ReadonlyArray<Cell>>,
): Effect.Effect<Text, never, Output> =>
  Effect.gen(function* () {
    const cells: ReadonlyArray<ReadonlyArray<Cell>> =
      headings.length > 0 ? [headings.map((text) => ({ style: "dim", text })), ...rows] : rows
    const texts = cells.map((row) => row.map(textOf))
    const measure = yield* measureFor(texts.flat())
    const widths = (texts[0] ?? [])
      .slice(0, -1)
      .map((_, column) => texts.reduce((widest, row) => Math.max(widest, measure(row[column] ?? "")), 0) + GAP)
    const room = Math.max(
      NARROWEST_LAST_COLUMN,
      (yield* Output).out.columns() - widths.reduce((sum, width) => sum + width, 0),
    )
    return cells.map((row, index) => [
      index > 0 ? "\n" : "",
      row.map((cell, column) => {
        const [whole, width] = [texts[index]?.[column] ?? "", widths[column]]
        const text = width === undefined ? shorten(whole, room, measure) : whole
        return [
          typeof cell === "string" ? text : styled(cell.style, text),
          " ".repeat(width === undefined ? 0 : width - measure(text)),
        ]
      }),
    ])
  })

/** Names and values, leaving out those that have no value. */
export const fields = (
  values: Readonly<Record<string, Cell | number | null | undefined>>,
): Effect.Effect<Text, never, Output> =>
  table(
    [],
    Object.entries(values).flatMap(([name, value]) =>
      value === undefined || value === null
        ? []
        : [[{ style: "dim", text: name }, typeof value === "number" ? String(value) : value]],
    ),
  )
