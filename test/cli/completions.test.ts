import { expect, test } from "vitest"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
home.define("clerk", { runner: "shell" })

const offered = async (line, options = {}) =>
  (await home.cli("__complete", ...line.split(" "), options)).stdout.match(/^[^\t\n]+/gm) ?? []

test("__complete offers what the CLI accepts at that place", async () => {
  const id = await home.held()
  for (const [line, expected] of [
    ["--json sess", ["sessions"]],
    ["help sessions queue re", ["resume", "reorder"]],
    ["run cl", ["claude", "clerk"]],
    ["run shell hi --yo", ["--yolo"]],
    ["run --w", ["--workspace"]],
    ["run --thinking m", ["minimal", "medium", "max"]],
    ["run --task-file b", [":files"]],
    ["run -- --", []],
    ["wait --timeout 5 dr_", [id]],
    ["completions ", ["bash", "zsh", "fish"]],
  ])
    expect([line, await offered(line)]).toEqual([line, expected])
})

test("a Tab starts no host", async () => {
  const env = { DROVER_HOME: home.folder("unused") }
  expect(await offered("attach ", { env })).toEqual([])
  expect((await home.ok("status", { env })).state).toBe("not-running")
})

test("bash completes flags, choices and files at a real Tab", async () => {
  home.write("the brief.md", "")
  const rc = home.write("rc", `source <(drover completions bash); PS1='ready> '`)
  const bash = home.spawn("script", ["-qec", `bash --rcfile ${rc}`, "/dev/null"], { env: { TERM: "dumb" } })
  await bash.until(({ stdout }) => stdout.includes("ready> "))
  // Ctrl-A goes to the start of the line, to print it rather than run it.
  const keys = [
    "drover ru\tshell hi --thinking=xh\t--task-f\tthe\t",
    "drover access profiles create x --capability sessions:rea\t",
  ]
  bash.child.stdin.write(`${keys.map((line) => `${line}\x01printf '<%s>' \n`).join("")}exit\n`)
  const { stdout } = await bash.done
  expect(stdout).toContain("<run><shell><hi><--thinking=xhigh><--task-file><the brief.md>")
  expect(stdout).toContain("<--capability><sessions:read>")
})
