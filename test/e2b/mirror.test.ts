import fs, {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs"
import { syncBuiltinESMExports } from "node:module"
import { tmpdir } from "node:os"
import { dirname, join, relative } from "node:path"
import * as Effect from "effect/Effect"
import fc from "fast-check"
import { beforeAll, expect, onTestFinished, test, vi } from "vitest"
import { splitStatusLines } from "../../src/host/keeper/runtimes/contained/status-lines.ts"
import { makeMirror } from "../../src/host/keeper/runtimes/e2b/mirror.ts"
import { homeAt } from "../../src/host/os/home.ts"

// For this one name, any file system then ignores case as that of macOS does.
beforeAll(() => {
  const { lstatSync } = fs
  const found = (path) => (fs.existsSync(path) ? path : path.replace(/Cased$/, "cased"))
  const spy = vi.spyOn(fs, "lstatSync").mockImplementation((path, options) => lstatSync(found(path), options))
  syncBuiltinESMExports()
  return () => {
    spy.mockRestore()
    syncBuiltinESMExports()
  }
})

const write = (file, content) => {
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, content)
}

/** A real workspace, mirrored to a sandbox whose files are a map from path to text or `{ link }`. */
const mirrored = () => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "drover-")))
  onTestFinished(() => rmSync(root, { recursive: true }))
  const [work, there, notes] = [join(root, "work"), new Map(), []]
  mkdirSync(work)
  const each = (act) => (paths, staging) => Effect.sync(() => paths.map((path) => act(path, staging)))
  const remote = {
    list: Effect.sync(
      () =>
        new Map(
          [...there].map(([path, content]) => [
            path,
            { stamp: JSON.stringify(content), link: typeof content === "string" ? undefined : content.link },
          ]),
        ),
    ),
    fetch: each((path, staging) => write(join(staging, "files", path), there.get(path))),
    send: each((path) => there.set(path, readFileSync(path, "utf8"))),
    remove: each((path) => there.delete(path)),
    startRepository: () => Effect.void,
  }
  const home = homeAt(join(work, "home"))
  const site = { home, sessionId: "dr_1", sandboxId: "one", folders: [work], tell: (note) => notes.push(note) }
  // A new mirror for each step stands for a host that has restarted.
  const step = (name) => Effect.runPromise(makeMirror(site, remote)[name])
  return { root, work, there, notes, step }
}

test("whatever both sides do, a local change survives, every other change arrives, and both end alike", async () => {
  const version = fc.constantFrom(undefined, "one", "two", "three")
  const histories = fc.array(fc.record({ first: version, ours: version, theirs: version }), {
    minLength: 1,
    maxLength: 8,
  })
  const check = async (files) => {
    const { work, there, notes, step } = mirrored()
    const paths = files.map((_, index) => join(work, `folder${index % 2}/file${index}`))
    const setHere = (path, text) => (text === undefined ? rmSync(path, { force: true }) : write(path, text))
    for (const [index, { first }] of files.entries()) setHere(paths[index], first)
    await step("push")
    for (const [index, { first, ours, theirs }] of files.entries()) {
      if (ours !== first) setHere(paths[index], ours)
      if (theirs === undefined) there.delete(paths[index])
      else there.set(paths[index], theirs)
    }
    await step("pull")
    await step("push")
    const expected = files.map(({ first, ours, theirs }) => (ours === first ? theirs : ours))
    expect(paths.map((path) => (existsSync(path) ? readFileSync(path, "utf8") : undefined))).toEqual(expected)
    expect(paths.map((path) => there.get(path))).toEqual(expected)
    const conflicts = paths.filter((_, index) => new Set(Object.values(files[index])).size === 3)
    expect(notes.flatMap((note) => note.split("\n").slice(1)).sort()).toEqual(conflicts.sort())
  }
  await fc.assert(fc.asyncProperty(histories, check), { seed: 1, numRuns: 15 })
})

test("a local rename that changes only case leaves no second copy in the sandbox", async () => {
  const { work, there, step } = mirrored()
  write(join(work, "Cased"), "text")
  await step("push")
  renameSync(join(work, "Cased"), join(work, "cased"))
  await step("push")
  expect([...there]).toEqual([[join(work, "cased"), "text"]])
})

test("nothing comes back outside the folders, through a link, or into git's files or Drover's home", async () => {
  const { root, work, there, step } = mirrored()
  write(join(root, "outside/secret"), "secret")
  await step("push")
  there.set(join(work, "link"), { link: join(root, "outside") })
  for (const path of ["link/new", "../outside/new", ".GIT/config", "sub/.git/hooks/x", "home/agents/x.md"])
    there.set(`${work}/${path}`, "theirs")
  await step("pull")
  expect([readdirSync(work), readdirSync(join(root, "outside")), readdirSync(join(work, "home"))]).toEqual([
    ["home", "link"],
    ["secret"],
    ["scratch"],
  ])
  await step("push")
  expect([...there.values()]).not.toContain("secret")
})

test("a forged listing cannot write through the folder of conflicts", async () => {
  const { root, work, there, notes, step } = mirrored()
  const outside = join(root, "outside")
  mkdirSync(outside)
  write(join(work, "a/x"), "ours")
  await step("push")
  there.set(join(work, "a"), { link: outside })
  there.set(join(work, "a/x/y"), "theirs")
  there.set(relative(".", join(work, "b")), { link: "a relative path, which could climb out" })
  await step("pull")
  expect(readdirSync(outside)).toEqual([])
  const [heading, ...paths] = notes[0].split("\n")
  expect(paths).toEqual([join(work, "a"), join(work, "a/x/y")])
  expect(readFileSync(join(heading.match(/under (.*), unless/)[1], work, "a"), "utf8")).toBe(outside)
})

test("a shell's status lines are told from any output, however the stream is cut", () => {
  const nonce = "0123-4567"
  const piece = fc.oneof(
    fc.uint8Array({ maxLength: 20 }),
    fc.constant(Buffer.from("\xff0123-\n", "latin1")),
    fc.constant(Buffer.of(0xff)),
  )
  const check = (pieces, size) => {
    const parts = pieces.flatMap((bytes, index) => [bytes, Buffer.from(`\xff${nonce}exited ${index}\n`, "latin1")])
    const [stream, heard] = [Buffer.concat(parts), [Buffer.alloc(0)]]
    const take = splitStatusLines(
      nonce,
      (bytes) => heard.push(Buffer.concat([heard.pop(), bytes])),
      (statusLine) => heard.push(statusLine, Buffer.alloc(0)),
    )
    for (let at = 0; at < stream.length; at += size) take(stream.subarray(at, at + size))
    expect(heard.slice(0, -1)).toEqual(pieces.flatMap((bytes, index) => [Buffer.from(bytes), `exited ${index}`]))
  }
  fc.assert(fc.property(fc.array(piece), fc.integer({ min: 1, max: 64 }), check), { seed: 1 })
})
