import * as Effect from "effect/Effect"
import { escapeControls, Output, type Style, styled, type Text } from "./output.ts"

const GAP = 2
const NARROWEST_LAST_COLUMN = 12

export type Cell = string | { readonly style: Style; readonly text: string }

type Measure = (text: string) => number

type Grid = ReadonlyArray<ReadonlyArray<string>>

const PLAIN = /^[ -~…└]*$/

/** Makes each text one harmless line. The Unicode tables take longer to load than most commands run, so plain text goes without. */
const prepare = (grid: Grid): Effect.Effect<readonly [Grid, Measure]> =>
  grid.every((row) => PLAIN.test(row.join("")))
    ? Effect.succeed([grid, (text) => text.length])
    : Effect.promise(async () => [
        grid.map((row) => row.map((text) => escapeControls(text.replace(/[\r\n\t]+/g, " ")))),
        (await import("string-width")).default,
      ])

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
    const [texts, measure] = yield* prepare(
      cells.map((row) => row.map((cell) => (typeof cell === "string" ? cell : cell.text))),
    )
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
        const whole = texts[index]?.[column] ?? ""
        const width = widths[column]
        const text = width === undefined ? shorten(whole, room, measure) : whole
        const padding = " ".repeat(width === undefined ? 0 : width - measure(text))
        return typeof cell === "string" ? text + padding : [styled(cell.style, text), padding]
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
