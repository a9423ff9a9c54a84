import { execFileSync } from "node:child_process"
import { createHash } from "node:crypto"
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { programsFolder } from "./programs.ts"

// Installs the pinned agents beside this file, and links their real entry points into one folder for the PATH.

const here = import.meta.dirname
const platform = `${process.platform}-${process.arch}`

// Without their install scripts, the commands that npm links for Claude Code and OpenCode are stubs.
const entryPoints = {
  claude: `@anthropic-ai/claude-code-${platform}/claude`,
  codex: "@openai/codex/bin/codex.js",
  opencode: `opencode-${platform}/bin/opencode`,
  pi: "@earendil-works/pi-coding-agent/dist/bundle/cli.js",
  // Pi needs Node 22.19 or later. The pinned build exists only for Linux.
  ...(process.platform === "linux" && { node: `node-${platform}/bin/node` }),
}

const stampFile = join(programsFolder, "stamp")
const stamp = createHash("sha256")
  .update(readFileSync(join(here, "package-lock.json")))
  .update(JSON.stringify(entryPoints))
  .digest("hex")

if (!existsSync(stampFile) || readFileSync(stampFile, "utf8") !== stamp) {
  execFileSync("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"], {
    cwd: here,
    stdio: ["ignore", 2, 2],
  })
  rmSync(programsFolder, { recursive: true, force: true })
  mkdirSync(programsFolder)
  for (const [name, path] of Object.entries(entryPoints)) {
    if (!existsSync(join(programsFolder, "..", path))) throw new Error(`npm did not install ${path}.`)
    symlinkSync(join("..", path), join(programsFolder, name))
  }
  writeFileSync(stampFile, stamp)
}
