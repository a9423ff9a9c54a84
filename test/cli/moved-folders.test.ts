import { renameSync } from "node:fs"
import { expect, test } from "vitest"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()

test.each(["shell", home.puppet()])(
  "a moved workspace is named as the cause, and %s goes on once it is back",
  async (agent) => {
    const directory = home.folder(`folder of ${agent}`)
    const id = await home.finished(agent, "true", { directory })
    renameSync(directory, `${directory} moved`)
    const { code, stderr } = await home.cli("resume", id, "true", "--yolo")
    expect(code).not.toBe(0)
    expect(stderr).toContain(directory)
    expect((await home.wait(id)).error).toMatchObject({ code: "workspace_unavailable" })
    expect((await home.ok("sessions", "read", id)).workspace.path).toBe(directory)

    renameSync(`${directory} moved`, directory)
    expect((await home.cli("resume", id, "true", "--yolo")).code).toBe(0)
  },
)

test("commands that name a session work from a folder that has been removed", async () => {
  const id = await home.finished("shell", "true")
  const line = `mkdir gone; cd gone; rmdir ../gone; drover resume ${id} 'echo fine' --yolo`
  expect(await home.shell(line).done).toMatchObject({ code: 0, stdout: "fine\n" })
})

test("an empty .git folder, which git ignores, makes no project of the folders below it", async () => {
  home.folder("stray/.git")
  const folder = home.folder("stray/below")
  const { sessionId } = await home.ok("sessions", "create", folder, "--agent", "shell")
  expect((await home.ok("sessions", "read", sessionId)).session.projectPath).toBe(folder)
})
