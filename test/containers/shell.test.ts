import { randomBytes, randomInt } from "node:crypto"
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { eventually } from "../support/processes.ts"
import { containedHome, processesWith } from "./harness.ts"

const uniqueSleep = () => `sleep 9${randomInt(1e8)}`
const isSleeping = (sleep) => processesWith(` ${sleep}`).length > 0

const filesHolding = (folder, text) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((file) => existsSync(file) && readFileSync(file).includes(text))

describe.each(["busybox", "docker", "e2b"])("shell in %s", (kind) => {
  test("asks, works in the workspace and a binding, and reports output and status", async () => {
    const { home, send, inWork } = await containedHome(kind, { keys: { authorization: "ask-for-approval" } })
    const notes = home.folder('it\'s, "odd": notes')
    home.write("in.txt", "héron\n")
    const id = await home.launch(
      "boxed",
      'pwd; cat in.txt | tee out.txt "$DROVER_BIND_NOTES/n"; echo err >&2',
      "--bind",
      `notes=${notes}`,
    )
    const [request] = (await home.wait(id)).pending_requests
    expect(existsSync(inWork("out.txt"))).toBe(false)
    await home.ok("answer", id, request.id, "allow")
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: `${home.work}\nhéron\nerr\n` })
    expect([inWork("out.txt"), join(notes, "n")].map((file) => readFileSync(file, "utf8"))).toEqual([
      "héron\n",
      "héron\n",
    ])

    const failed = await send(id, "echo partly >half; exit 3", "--yolo")
    expect(failed.error).toEqual({ code: "command_failed", message: "The command exited with status 3." })
    expect(existsSync(inWork("half"))).toBe(true)
    const long = `# ${"x".repeat(300_000)}\nseq 300000`
    await home.ok("send", id, "--stdin", "--yolo", { input: long })
    const { final } = await home.wait(id)
    expect(final === `${Array.from({ length: 300_000 }, (_, index) => index + 1).join("\n")}\n`).toBe(true)
  })

  test("takes steers and attachments, and never runs an unread steer as a command", async () => {
    const { home, send, inWork } = await containedHome(kind)
    const bytes = Buffer.concat([randomBytes(3_000_000), Buffer.of(0x10, 0x11, 0xff)])
    const attachment = home.write(join(home.root, "data.bin"), bytes)
    const id = await home.launch(
      "boxed",
      'cp "$DROVER_ATTACHMENTS" copy; echo ready; read -r line; echo "got $line"',
      "--attach",
      attachment,
    )
    await home.event(id, "output.text")
    await home.ok("send", id, "--steer", "--task", `one\ntouch ${inWork("unread")}`)
    expect(await home.wait(id)).toMatchObject({ state: "completed", final: "got one\n" })
    expect(readFileSync(inWork("copy")).equals(bytes)).toBe(true)
    expect((await send(id, "ls")).final).toBe("copy\n")
  })

  test("keeps what a turn left running until a cancel, which ends everything", async () => {
    const { home, run, send } = await containedHome(kind)
    const [daemon, stubborn] = [uniqueSleep(), uniqueSleep()]
    const { session_id: id } = await run(`env -i PATH=/bin setsid ${daemon} & echo $! >/tmp/pid`)
    expect((await send(id, 'kill -0 "$(cat /tmp/pid)" && echo alive')).final).toBe("alive\n")
    await home.ok("send", id, `trap '' TERM; echo $((6 * 7)) >unsaved; echo waiting; ${stubborn}`)
    await home.event(id, "output.text", ({ data }) => data.text.includes("waiting"))
    expect([daemon, stubborn].map(isSleeping)).toEqual([true, true])
    await home.ok("kill", id)
    expect((await home.wait(id)).state).toBe("cancelled")
    expect([daemon, stubborn].map(isSleeping)).toEqual([false, false])
    expect(readFileSync(join(home.work, "unsaved"), "utf8")).toBe("42\n")
    expect((await send(id, "echo again")).final).toBe("again\n")
  })

  test("passes only the named variables, on no command line and into no file", async () => {
    const { home, send } = await containedHome(kind, { keys: { env: ["DECLARED"] } })
    const secret = `it's "$x" ${randomBytes(8).toString("hex")}\nsecond line`
    const env = { DECLARED: "declared", INHERITED: "inherited", https_proxy: "http://inherited.invalid" }
    const task =
      'env | grep -c -e inherited -e E2B_; printf "%s|%s\\n" "$DECLARED" "$HOME"; printf %s "$NAMED" | wc -c; read _'
    const { session_id: id } = await home.ok("run", "boxed", task, "--detach", "--env", `NAMED=${secret}`, { env })
    await home.event(id, "output.text")
    const word = /[0-9a-f]{16}/.exec(secret)[0]
    expect([processesWith(word), filesHolding(home.root, word)]).toEqual([[], []])
    await home.ok("send", id, "--steer", "on", { env })
    expect((await home.wait(id)).final).toBe(`0\ndeclared|/drover/home\n${secret.length}\n`)
    expect((await send(id, 'echo "[$NAMED]"', { env })).final).toBe("[]\n")
    const odd = await send(id, "true", "--env", "a;b=1", { env })
    expect(odd.error.message).toContain('"a;b" cannot be set')
  })

  test("sees nothing of Drover's home, even inside the workspace, and its writes elsewhere stay inside", async () => {
    const { home, run } = await containedHome(kind, { name: "work/deep/home" })
    const outside = join(home.folder("outside"), "file")
    const { final } = await run(
      `ls -A deep/home 2>/dev/null; mkdir -p ${home.root}/outside 2>/dev/null; { echo x >${outside}; mkdir -p deep/home/agents; echo x >deep/home/agents/new.md; } 2>/dev/null; echo done`,
    )
    expect(final).toBe("done\n")
    expect([outside, join(home.path, "agents/new.md")].map(existsSync)).toEqual([false, false])
    expect((await run("ls", "--bind", `all=${home.path}/agents`)).error).toMatchObject({
      code: "workspace_unavailable",
    })
  })

  test("keeps its own home over idle and its keeper's death, after which nothing of it runs", async () => {
    const { home, run, send } = await containedHome(kind, { config: { warmAgentSeconds: 1 } })
    const [idle, cut] = [uniqueSleep(), uniqueSleep()]
    const { session_id: id } = await run(`echo kept >~/note; ${idle} >/dev/null 2>&1 &`)
    // Only a sandbox is not kept for its jobs.
    if (kind !== "e2b") await home.event(id, "jobs.running").then(() => home.ok("kill", id))
    await eventually(() => !isSleeping(idle))
    await home.ok("send", id, `cat ~/note; echo early >early; ${cut}`)
    await home.event(id, "output.text", ({ data }) => data.text === "kept\n")
    await home.crashWithKeepers()
    expect((await home.wait(id)).error.code).toBe("host_lost")
    expect(isSleeping(cut)).toBe(false)
    expect((await send(id, "cat ~/note")).final).toBe("kept\n")
    expect(readFileSync(join(home.work, "early"), "utf8")).toBe("early\n")
    expect((await run("ls ~ | wc -l")).final).toBe("0\n")
  })

  test("names a program that the image lacks", async () => {
    const { home, keys } = await containedHome(kind)
    home.define("absent", { runner: "acp", command: ["no-such-agent"], ...keys })
    const { error } = await home.wait(await home.launch("absent", "hello"))
    expect(error).toMatchObject({
      code: "agent_not_installed",
      message: expect.stringContaining('"no-such-agent" is not in the'),
    })
  })
})
