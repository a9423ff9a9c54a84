import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { expect, test } from "vitest"
import { builtCli, TestHome } from "../support/home.ts"

const bash = async (home, line) =>
  (await promisify(execFile)("bash", ["-c", line, builtCli], { cwd: home.work, env: home.env })).stdout

test("a host that a command starts holds none of that command's other descriptors", async () => {
  const home = new TestHome()
  // The pipe ends, and so does the line, only once nothing holds descriptor 63.
  expect(await bash(home, '"$0" ps 63>&1 | cat')).toContain("No sessions")
  expect((await home.ok("host", "status")).pid).toBeGreaterThan(0)
})

test("--env-file is read by Drover for the agent, and not by Node for the command", async () => {
  const home = new TestHome()
  home.write("vars.env", "NODE_OPTIONS='--require ./absent.js'\n")
  const run = (file) => bash(home, `"$0" run shell 'echo $NODE_OPTIONS' --yolo --env-file ${file} 2>&1; echo $?`)
  expect(await run("vars.env")).toBe("--require ./absent.js\n0\n")
  expect(await run("absent.env")).toMatch(/absent\.env.*\n64\n$/)
})

test("an env file's value is taken whole, or its line is refused", async () => {
  const home = new TestHome()
  const read = (lines) => home.cli("run", "shell", 'echo "$P"', "--yolo", "--env-file", home.write("vars.env", lines))
  for (const [line, value] of [
    ['P="ab#cd"', "ab#cd"],
    ["P=ab#cd", "ab#cd"],
    ["P=ab # a note", "ab"],
    ['P="a\nb=#c"', "a\nb=#c"],
  ])
    expect((await read(`${line}\n`)).stdout).toBe(`${value}\n`)
  for (const line of ["P=ab cd", 'P="unclosed'])
    expect(await read(`A=1\n${line}\n`)).toMatchObject({ code: 64, stderr: expect.stringContaining("line 2") })
})
