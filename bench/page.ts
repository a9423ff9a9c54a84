import assert from "node:assert/strict"
import { readFileSync, writeFileSync } from "node:fs"
import { cpus, machine, totalmem, type } from "node:os"
import { join } from "node:path"
import { drawChart } from "./chart.ts"
import { parseRows } from "./table.ts"

const docs = join(import.meta.dirname, "../docs")
const pageFile = join(docs, "performance.md")
const CHARTED_SECTIONS = ["cli", "api", "turns", "history"]

export const hardware = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()} ${machine()}, Node ${process.versions.node}`

const blockOf = (name: string): RegExp => new RegExp(`(?<=<!-- bench:${name} -->\n)[^]*?(?=<!-- /bench -->)`)

const withBlock = (page: string, name: string, content: string): string => {
  assert(blockOf(name).test(page), `${pageFile} needs the lines <!-- bench:${name} --> and <!-- /bench -->.`)
  return page.replace(blockOf(name), () => `\n${content}\n\n`)
}

/** Replaces one section's figures. The chart is drawn from the page, so that it also shows those of other runs. */
export const writeSection = (name: string, tables: string, command: string): void => {
  let page = withBlock(readFileSync(pageFile, "utf8"), name, `${tables}\n\n\`${command}\` on ${hardware}.`)
  if (CHARTED_SECTIONS.includes(name)) {
    const rows = CHARTED_SECTIONS.flatMap((section) => parseRows(blockOf(section).exec(page)?.[0] ?? ""))
    writeFileSync(join(docs, "performance.svg"), drawChart(rows))
    page = withBlock(page, "chart", "![Drover's ratio to its peer on each row below](performance.svg)")
  }
  writeFileSync(pageFile, page)
}
