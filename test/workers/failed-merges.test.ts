import { existsSync, readdirSync, readFileSync, rmSync, watch } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { eventually, isAlive } from "../support/processes.ts"
import { RepositoryHome } from "./repository.ts"

const MINE = "one\ntwo\nthree\nfour\nMINE\n"
const MERGED = "ONE\ntwo\nthree\nfour\nMINE\n"

/** A worktree and a checkout that have both changed a.txt, and a filter that git runs to write the merged file. */
const meeting = async (smudge) => {
  const home = new RepositoryHome()
  await home.ok("host", "start")
  const id = await home.worked("sed -i s/one/ONE/ a.txt; echo first > 0.txt; rm b.txt")
  home.write("a.txt", MINE)
  const signal = join(home.root, "signal")
  home.write(".git/info/attributes", "a.txt filter=mishap")
  home.git("config", "filter.mishap.clean", "cat")
  home.git("config", "filter.mishap.smudge", `if [ ! -e ${signal} ]; then echo $$ > ${signal}; ${smudge}; fi; cat`)
  home.git("config", "filter.mishap.required", "true")
  const filter = () => eventually(() => existsSync(signal) && Number(readFileSync(signal, "utf8")))
  return { home, id, filter, before: home.contents() }
}

const expectMerged = (home) => {
  expect(home.read("a.txt")).toBe(MERGED)
  expect(readdirSync(home.work).sort()).toEqual([".git", ".gitignore", "0.txt", "a.txt"])
}

test("a filter that fails leaves every byte, and the next merge brings everything", async () => {
  const { home, id, before } = await meeting("exit 1")
  expect((await home.json("merge", id)).error.code).toBe("git_failed")
  expect(home.contents()).toEqual(before)
  expect(await home.ok("merge", id)).toMatchObject({ merged_files: 3, brought_again: [] })
  expectMerged(home)
})

test("a file that is saved during the merge is not overwritten, and the files before it are put back", async () => {
  const { home, id, before } = await meeting("echo saved >> a.txt")
  expect((await home.json("merge", id)).error).toMatchObject({ code: "files_changed" })
  expect(home.contents()).toEqual({ ...before, "a.txt": btoa(`${MINE}saved\n`) })
})

test("a forced stop leaves every byte, and the next host finishes the merge", async () => {
  const { home, id, filter, before } = await meeting("sleep 300")
  const merging = home.start("merge", id, "--no-start")
  const pid = await filter()
  await home.ok("host", "stop", "--force")
  await merging.done
  expect([isAlive(pid), home.contents()]).toEqual([false, before])
  await home.event(id, "merge.completed")
  expectMerged(home)
})

test("a crash leaves the files as they were, and the next host finishes the merge", async () => {
  const { home, id, filter, before } = await meeting("sleep 300")
  const merging = home.start("merge", id, "--no-start")
  const pid = await filter()
  await home.crash()
  await merging.done
  expect(home.contents()).toMatchObject(before)
  expect(home.git("status", "--porcelain")).toBe(" M a.txt\n")
  await home.event(id, "merge.completed")
  expect(isAlive(pid)).toBe(false)
  expectMerged(home)
})

test("a crash among the swaps is taken back, so that a merge which then conflicts has changed nothing", async () => {
  const home = new RepositoryHome()
  const names = Array.from({ length: 1000 }, (_, at) => `many/${1000 + at}`)
  for (const name of names) home.write(name, "1\n2\n3\n")
  home.commit()
  await home.ok("host", "start")
  const id = await home.worked("sed -i s/1/theirs/ many/*")
  for (const name of names) home.write(name, "1\n2\nmine\n")
  const before = home.contents()

  const pid = await home.hostPid()
  const watcher = watch(join(home.work, "many"), () => isAlive(pid) && process.kill(pid, "SIGKILL"))
  onTestFinished(() => watcher.close())
  await home.cli("merge", id, "--no-start")
  watcher.close()
  expect(new Set(names.map((name) => home.read(name)))).toEqual(new Set(["theirs\n2\nmine\n", "1\n2\nmine\n"]))

  home.write(names.at(-1), "conflicting\n")
  await home.event(id, "merge.failed")
  expect(home.contents()).toEqual({ ...before, [names.at(-1)]: btoa("conflicting\n") })
})

test.runIf(process.platform === "linux")("a checkout on a full disk keeps every byte", async () => {
  const home = new RepositoryHome()
  const disk = home.folder("disk")
  // The disk exists only for the host, and for this test through the host's own root.
  const mount = `mount -t tmpfs -o size=2m none "$0"; cp -a work/. "$0"; exec drover host start --foreground`
  const host = home.spawn("unshare", ["-rm", "sh", "-ec", mount, disk], { cwd: home.root })
  onTestFinished(() => host.kill("SIGTERM"))
  await eventually(() => existsSync(join(home.path, "run/host.sock")))
  const seen = `/proc/${await home.hostPid()}/root${disk}`
  const id = await home.worked("sed -i s/one/ONE/ a.txt; seq 100000 > large.txt", { directory: disk })
  home.write(join(seen, "a.txt"), MINE)
  const filler = home.write(join(seen, ".git/filler"), Buffer.alloc(1500 << 10))
  const before = home.contents(seen)

  expect((await home.json("merge", id)).error.code).toBe("storage_full")
  expect(home.contents(seen)).toEqual(before)
  rmSync(filler)
  await home.ok("merge", id)
  expect(home.read(join(seen, "a.txt"))).toBe(MERGED)
})
