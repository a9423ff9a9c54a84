import { execFileSync } from "node:child_process"
import { readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { editions, withExamples } from "../client/examples.ts"
import { repository } from "../support/build-programs.ts"
import { builtCli, script, TestHome } from "../support/home.ts"

test.each(editions)("the %s CI job reviews a branch unattended, once", async (edition) => {
  const home = withExamples(new TestHome(), edition)
  symlinkSync(builtCli, join(home.folder("bin"), "drover"))
  const env = { ...home.env, PATH: `${home.folder("bin")}:${home.env.PATH}` }
  const sh = (command) => execFileSync("/bin/sh", ["-ec", command], { cwd: home.work, env, stdio: "pipe" })
  sh(`git init -b main; git config user.name t; git config user.email t@example.com
      git commit --allow-empty -m base; git switch -c topic; echo 'a new line' > file; git add file; git commit -m change`)
  home.puppet({ name: "reviewing-agent", authorization: "yolo" })
  home.configure({ connections: { ci: home.write(join(home.root, "ci.env"), "API_KEY=dummy") } })
  const [, setUp] = /```sh\n(mkdir -p \.review[^`]*)```/.exec(readFileSync(join(repository, "docs/access.md"), "utf8"))
  sh(setUp.replace("--agent claude", "--agent reviewing-agent"))

  const prompt = script({ permission: { title: "Push" } }, { form: { choice: { type: "string" } } }, { env: "API_KEY" })
  const example = [join(home.examples, "review-branch.ts"), "reviewing-agent", "main", prompt]
  const job = () =>
    home.cli(...example, {
      cli: join(repository, "node_modules/.bin/tsx"),
      env: { ...env, DROVER_PROFILE: "reviewer" },
    })
  for (const { code, stdout, stderr } of [await job(), await job()])
    expect([code, stdout, stderr]).toEqual([0, 'reject;{"action":"decline"}dummy\n', ""])
  expect(home.received).toHaveLength(1)
  const [{ sha256 }] = (await home.events()).find(({ type }) => type === "input.accepted").data.attachments
  expect(readFileSync(join(home.path, "attachments", sha256), "utf8")).toContain("+a new line")
})
