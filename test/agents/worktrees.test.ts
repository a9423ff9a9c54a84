import { existsSync } from "node:fs"
import { expect, onTestFinished, test } from "vitest"
import { RepositoryHome } from "../workers/repository.ts"
import { agents } from "./harness.ts"
import { programs, setUpProgram } from "./programs.ts"
import { ScriptedModel } from "./scripted-model.ts"

test.each(agents)("%s: a task is rebased, merged, backed out, merged again, discarded and continued", async (agent) => {
  const model = await ScriptedModel.start()
  onTestFinished(() => model.stop())
  const home = new RepositoryHome()
  Object.assign(home.env, setUpProgram(agent, home.env.HOME, model.url))
  const { tools } = programs[agent]
  const task = model.script(
    tools.write("new.txt", "written\n"),
    tools.run("sed -i s/one/ONE/ a.txt"),
    { say: "Done." },
    tools.run("cat new.txt b.txt > seen.txt"),
    { say: "Continued." },
  )
  const id = await home.inWorktreeWith(agent, task)

  home.write("b.txt", "risky\n")
  home.commit()
  for (const args of [
    ["add", "."],
    ["commit", "-m", "task"],
    ["rebase", "trunk"],
  ])
    home.git("-C", home.worktreeOf(id), ...args)
  home.git("revert", "--no-edit", "HEAD")
  expect(await home.ok("merge", id)).toMatchObject({ merged_files: 2, branch: "trunk" })
  home.backOut()
  expect((await home.ok("merge", id)).brought_again).toEqual(["a.txt", "new.txt"])
  await home.ok("discard", id)
  expect(existsSync(home.worktreeOf(id))).toBe(false)
  expect(home.git("status", "--porcelain")).toBe(" M a.txt\n?? new.txt\n")
  expect(["a.txt", "b.txt", "new.txt"].map((path) => home.read(path))).toEqual([
    "ONE\ntwo\nthree\nfour\nfive\n",
    "bee\n",
    "written\n",
  ])

  expect(await home.cli("resume", id, "Go on.", "--yolo", "--final")).toMatchObject({ code: 0, stdout: "Continued.\n" })
  expect((await home.ok("merge", id)).merged_files).toBe(1)
  expect(home.read("seen.txt")).toBe("written\nrisky\n")
})
