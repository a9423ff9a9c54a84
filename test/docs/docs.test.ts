import { execFile } from "node:child_process"
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { promisify } from "node:util"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { expect, test } from "vitest"
import { commands } from "../../src/cli/commands/index.ts"
import { commonFlags } from "../../src/cli/parsing/command.ts"
import { parseFlags, parseOperands, splitWords } from "../../src/cli/parsing/parse.ts"
import { operations } from "../../src/domain/operations/index.ts"
import { repository } from "../support/build-programs.ts"
import { builtCli, script, TestHome } from "../support/home.ts"

const run = promisify(execFile)
const pages = [
  "README.md",
  "ARCHITECTURE.md",
  ...readdirSync(join(repository, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
]
const read = (page) => readFileSync(join(repository, page), "utf8")
const shellBlocks = (page) => [...read(page).matchAll(/^```sh\n([\s\S]*?)^```/gm)].map(([, block]) => block)

/** Runs lines of a page in a shell that has the built CLI as `drover`. */
const inShell = (home, lines) => {
  chmodSync(home.write(join(home.root, "bin/drover"), `#!/bin/sh\nexec node ${builtCli} "$@"\n`), 0o755)
  return run("bash", ["-e", "-c", lines], {
    cwd: home.work,
    env: { ...home.env, PATH: `${join(home.root, "bin")}:${home.env.PATH}` },
  })
}

test("the generated reference is current", async () => {
  const folder = new TestHome().folder("reference")
  await run(process.execPath, ["--import", "tsx", "docs/generate.ts", folder], { cwd: repository })
  for (const name of readdirSync(folder))
    expect(read(`docs/reference/${name}`), "run: npm run docs").toBe(readFileSync(join(folder, name), "utf8"))
})

test("every link in the docs leads to a file, and every test that they name exists", () => {
  for (const page of pages) {
    const links = [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, path]) => join(dirname(page), path))
    const paths = [...read(page).matchAll(/`((?:src|test|bench)\/[\w./-]+)`/g)].map(([, path]) => path)
    expect([page, [...links, ...paths].filter((path) => !existsSync(join(repository, path)))]).toEqual([page, []])
  }
})

test("every command line in the docs and in the help is one that the CLI accepts", () => {
  const written = pages.flatMap((page) =>
    shellBlocks(page).flatMap((block) =>
      [...block.replaceAll("\\\n", " ").matchAll(/^drover (.*)/gm)].map(([, line]) => line),
    ),
  )
  const lines = [...written, ...Object.values(commands).flatMap(({ examples = [] }) => examples)]
  expect(written.length).toBeGreaterThan(20)
  for (const line of lines) {
    const all = line.match(/"\$\(.*?\)"|"[^"]*"|'[^']*'|\S+/g)
    const end = all.findIndex((word) => /^(#|\||>|&&)/.test(word))
    const argv = all
      .slice(0, end < 0 ? undefined : end)
      .map((word) => word.replace(/^(["'])(.*)\1$/, "$2").replace(/^\$\w+$/, "1"))
    const name = Object.keys(commands)
      .filter((candidate) => `${argv.join(" ")} `.startsWith(`${candidate} `))
      .sort()
      .at(-1)
    expect(name, line).toBeDefined()
    const flags = { ...commands[name].flags, ...commonFlags }
    const words = splitWords(argv.slice(name.split(" ").length), flags)
    const parsed = Effect.runSync(
      Effect.either(Effect.zip(parseFlags(words, flags), parseOperands(words, commands[name]))),
    )
    expect.soft(parsed.left?.message, line).toBeUndefined()
  }
})

test("the README's first session works as it is written", async () => {
  const home = new TestHome({ config: { semantic: { enabled: false } } })
  home.define("claude", { runner: "shell" })
  const [start, ...rest] = shellBlocks("README.md")[1].trim().split("\n")
  const [id] = /dr_\w+/.exec(
    (await inShell(home, start.replace("Fix the failing test", "echo the migration is decided"))).stdout,
  )
  const request = (await home.wait(id)).pending_requests[0].id
  const filled = rest.map((line) =>
    line.replace(" ID", ` ${id}`).replace(" REQUEST", ` ${request}`).replace(/ +#.*/, ""),
  )
  const printed = []
  for (const line of filled) {
    // The follow-up asks in its turn, and nobody is there to answer.
    if (line.includes("attach")) await home.ok("sessions", "authorization", "set", id, "deny-unapproved")
    printed.push(await inShell(home, line).catch((failure) => failure))
    if (line.includes("answer")) await home.wait(id)
  }
  expect(printed.map(({ code = 0 }) => code)).toEqual([0, 2, 0, 0, 1, 0])
  expect(printed[0].stdout).toContain("needs_input")
})

test("the curl example starts a session", async () => {
  const home = new TestHome({ name: "a long name ".repeat(12) })
  const [launched, listed] = (await inShell(home, shellBlocks("docs/api.md")[0])).stdout
    .trim()
    .split("\n")
    .slice(-2)
    .map((line) => JSON.parse(line))
  expect(listed.outcome.sessions).toMatchObject([{ session_id: launched.outcome.sessionId }])
  expect((await home.wait(launched.outcome.sessionId)).final).toBe("hello\n")
})

test("replies and events have the shapes that are declared for them", async () => {
  const home = new TestHome()
  const sessionId = await home.launch(
    home.puppet(),
    script({ tool: "ls" }, { cost: 1 }, { say: "x" }, { permission: { title: "t" } }),
  )
  await home.wait(sessionId)
  const message = { text: "next" }
  const calls = {
    "follow-up": { sessionId, message },
    spawn: { sessionId, message },
    ...Object.fromEntries(
      ["status", "read", "turns", "items", "queue-list", "requests-list", "queue-pause"].map((name) => [
        name,
        { sessionId },
      ]),
    ),
    ...Object.fromEntries(
      ["list", "ps", "usage", "delegations-list", "host-status", "projections-status", "clean"].map((name) => [
        name,
        {},
      ]),
    ),
    "wait-boundary": { ids: [sessionId] },
  }
  const conforms = (name, value) =>
    Schema.decodeUnknownSync(operations[name].outcome)(value, { onExcessProperty: "error" })
  for (const [name, input] of Object.entries(calls))
    expect(conforms(name, (await home.api(name, input)).outcome), name).toBeDefined()
  const schemas = JSON.parse(read("docs/reference/events.json"))
  for (const event of await home.events()) {
    expect(conforms("watch", event)).toEqual(event)
    expect(Object.keys(schemas[event.type].properties ?? {}), event.type).toEqual(
      expect.arrayContaining(Object.keys(event.data)),
    )
  }
})

test("the guide and the completion scripts are printed", async () => {
  const home = new TestHome()
  expect((await home.cli("guide")).stdout).toBe(read("docs/guide.md"))
  const completing = `source <(drover completions bash); COMP_WORDS=(drover sessions queue re); COMP_CWORD=3
    $(complete -p drover | sed 's/.*-F \\([^ ]*\\).*/\\1/') drover re queue; echo "\${COMPREPLY[@]}"`
  expect((await inShell(home, completing)).stdout.trim().split(" ").sort()).toEqual(["reorder", "resume"])
})
