import type { Row, Table } from "./section.ts"

export type Unit = (value: number) => string

export const count: Unit = (value) => Math.round(value).toLocaleString("en-US")
const figure: Unit = (value) => (value >= 100 ? count(value) : String(Number(value.toPrecision(3))))

export const ms: Unit = (value) => `${figure(value)} ms`
export const times: Unit = (value) => `${figure(value)}x`
export const perSecond: Unit = (value) => `${figure(value)}/s`
export const megabytes: Unit = (bytes) => `${figure(bytes / 1e6)} MB`
export const kibibytes: Unit = (bytes) => `${figure(bytes / 1024)} KiB`

const MISSED = "missed"

const goals =
  (holds: (value: number, goal: number) => boolean) =>
  (value: number, unit: Unit, must?: number, aim?: number): Row => {
    const cell = (goal?: number): string | undefined =>
      goal === undefined ? undefined : `${unit(goal)}: ${holds(value, goal) ? "holds" : MISSED}`
    return { Must: cell(must), Aim: cell(aim) }
  }

/** The cells that say whether a value meets its goals. */
export const atLeast = goals((value, goal) => value >= goal)
export const atMost = goals((value, goal) => value <= goal)

/** A row for a single figure that should be low. */
export const capped = (work: string, value: number, unit: Unit, must?: number, aim?: number): Row => ({
  Work: work,
  Result: unit(value),
  ...atMost(value, unit, must, aim),
})

export const missesMust = (row: Row): boolean => row.Must?.endsWith(MISSED) ?? false

/** Markdown that is aligned, so that it also reads well on a terminal. */
export const renderTable = (rows: Table): string => {
  const headings = [...new Set(rows.flatMap(Object.keys))].filter((heading) => rows.some((row) => row[heading]))
  const columns = headings.map((heading) => {
    const cells = rows.map((row) => row[heading] ?? "")
    const width = Math.max(heading.length, ...cells.map((cell) => cell.length))
    return [heading, "-".repeat(width), ...cells].map((cell) => cell.padEnd(width))
  })
  return Array.from(
    { length: rows.length + 2 },
    (_, line) => `| ${columns.map((cells) => cells[line]).join(" | ")} |`,
  ).join("\n")
}

/** The rows of every table in some Markdown that `renderTable` wrote. */
export const parseRows = (markdown: string): Table =>
  (markdown.match(/(^\|.*\n)+/gm) ?? []).flatMap((table) => {
    const [headings = [], , ...lines] = table
      .trim()
      .split("\n")
      .map((line) =>
        line
          .slice(1, -1)
          .split("|")
          .map((cell) => cell.trim()),
      )
    return lines.map((cells) => Object.fromEntries(headings.map((heading, index) => [heading, cells[index]])))
  })
