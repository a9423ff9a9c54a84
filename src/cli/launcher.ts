import { accessSync, constants, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Script } from "node:vm"
import { homeOf } from "./client/home.ts"

// Runs a bundle from V8's code cache, which halves its start-up. Node's own cache needs version 22.

// These are set by the build.
declare const DROVER_BUNDLE: string
declare const DROVER_BUILD_ID: string
/** This file's own CommonJS `module`, so that the launcher exports what the bundle does. */
declare const launcherModule: unknown

/** By then a long-lived process has compiled what it mostly runs. */
const SAVE_AFTER_MS = 1500

/** The cache only saves time, so no fault in it may stop a command. */
const attempt = <A>(work: () => A): A | undefined => {
  try {
    return work()
  } catch {
    return undefined
  }
}

const isInstallWritable = attempt(() => accessSync(__dirname, constants.W_OK) ?? true)
const folder = join(isInstallWritable ? __dirname : homeOf(process.env), "cache")

/** V8 caches the functions that have run, so each verb has a cache of its own. */
const verb = process.argv.slice(2, 4).find((word) => /^[a-z][a-z-]{0,19}$/.test(word)) ?? ""
const generation = `${DROVER_BUILD_ID}-`
const cacheFile = join(folder, `${generation}${process.version}-${process.arch}-${DROVER_BUNDLE}-${verb}`)

// An MCP server lives long and only passes calls on, so its size counts for more than its speed.
// A cache is valid only under the flags that it was made with, so they are set first.
if (verb === "mcp")
  require("node:v8").setFlagsFromString("--optimize-for-size --no-opt --no-sparkplug --semi-space-growth-factor=1")

const filename = join(__dirname, DROVER_BUNDLE)
const cachedData = attempt(() => readFileSync(cacheFile))
const script = new Script(`(function (require, __dirname, module) {${readFileSync(filename, "utf8")}\n})`, {
  filename,
  cachedData,
})

let isSaved = cachedData !== undefined && !script.cachedDataRejected
const save = (): void => {
  if (isSaved) return
  isSaved = true
  attempt(() => mkdirSync(folder))
  for (const name of readdirSync(folder)) if (!name.startsWith(generation)) rmSync(join(folder, name), { force: true })
  const draft = `${cacheFile}.${process.pid}`
  try {
    writeFileSync(draft, script.createCachedData(), { flush: true })
    renameSync(draft, cacheFile)
  } finally {
    rmSync(draft, { force: true })
  }
}

if (!isSaved) {
  process.once("exit", (code) => code === 0 && attempt(save))
  setTimeout(() => attempt(save), SAVE_AFTER_MS).unref()
}

script.runInThisContext()(require, __dirname, launcherModule)
