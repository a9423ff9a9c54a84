import type { Table } from "./section.ts"

const WIDTH = 820
const LEFT = 300
const RIGHT = 60
const TOP = 56
const ROW_HEIGHT = 24
const TICKS = [0.5, 1, 2, 5, 10, 20, 50, 100]

const label = (x: number, y: number, anchor: string, text: string): string =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${text.replaceAll("`", "")}</text>`

/** A bar for each row that has a ratio and a Must, on a logarithmic scale. */
export const drawChart = (table: Table): string => {
  const bars = table
    .filter(({ Ratio, Must }) => Ratio && Must)
    .map(({ Work = "", Ratio = "", Must = "" }) => ({
      work: Work,
      text: Ratio,
      ratio: Number.parseFloat(Ratio),
      must: Number.parseFloat(Must),
    }))
  const ratios = bars.flatMap(({ ratio, must }) => [ratio, must])
  const low = Math.min(1, ...ratios)
  const high = Math.max(...ratios)
  const x = (ratio: number): number =>
    Math.round(LEFT + ((WIDTH - LEFT - RIGHT) * Math.log(ratio / low)) / Math.log(high / low))
  const bottom = TOP + bars.length * ROW_HEIGHT
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 28}" font-family="sans-serif" font-size="13" fill="#222">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    label(
      WIDTH / 2,
      28,
      "middle",
      "How many times better Drover is than its peer. The black mark is the least it must be.",
    ),
    ...TICKS.filter((tick) => tick >= low && tick <= high).flatMap((tick) => [
      `<path d="M${x(tick)} ${TOP - 6}V${bottom}" stroke="#ddd"/>`,
      label(x(tick), bottom + 16, "middle", `${tick}x`),
    ]),
    ...bars.flatMap(({ work, text, ratio, must }, index) => {
      const y = TOP + index * ROW_HEIGHT + 8
      return [
        label(LEFT - 8, y + 4, "end", work),
        `<path d="M${x(1)} ${y}H${x(ratio)}" stroke="${ratio >= must ? "#4c8eda" : "#e0823d"}" stroke-width="16"/>`,
        `<path d="M${x(must)} ${y - 10}v20" stroke="#000" stroke-width="2"/>`,
        label(x(Math.max(ratio, must)) + 6, y + 4, "start", text),
      ]
    }),
    "</svg>\n",
  ].join("\n")
}
