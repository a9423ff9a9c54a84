import { expect, test } from "vitest"
import { SessionHome } from "../support/session-home.ts"

const home = SessionHome.shared()
const numbers = Array.from({ length: 200_000 }, (_, index) => `${index + 1}\n`).join("")

test("a reader that takes nothing until the run has ended still gets every byte", async () => {
  await home.shell("mkfifo started go").done
  const pipeline = home.shell(`drover run shell 'echo > started; seq 200000' --yolo | (read line < go; cat)`)
  await home.shell("read line < started").done
  const { sessionId } = await home.call("locate")
  expect((await home.boundary(sessionId)).state).toBe("completed")
  await home.shell("echo > go").done
  expect((await pipeline.done).stdout === numbers).toBe(true)
})

test("a closed pipe ends a command quietly, and leaves the run alone", async () => {
  const first = await home.shell("drover run shell 'seq 200000; read line' --yolo | head -1").done
  expect([first.stdout, first.stderr]).toEqual(["1\n", ""])
  const { sessionId: id } = await home.call("locate")
  for (const command of [`attach ${id}`, `watch ${id} --from-start --jsonl`, `sessions read ${id} --full`]) {
    const { stderr } = await home.shell(`drover ${command} | head -c 1`).done
    // attach shows the run's input there.
    expect(stderr.replace(/^> .*\n/, "")).toBe("")
  }
  await home.call("steer", { sessionId: id, message: { text: "go" } })
  expect((await home.boundary(id)).state).toBe("completed")
})

test("a closed pipe does not turn a failure into a success", async () => {
  const failed = await home.finished("shell", "seq 100000; exit 3")
  for (const [command, code] of [
    [`wait ${failed}`, 1],
    ["send dr_nothing x", 5],
    ["run shell 'seq 200000; read line' --yolo", 141],
    ["watch --from-start --jsonl", 0],
  ]) {
    // The pipe's only reader has gone before the command starts.
    const line = `mkfifo p${code}; exec 3<>p${code} 4>p${code} 3<&-; drover ${command} >&4 2>&4`
    expect([command, (await home.shell(line).done).code]).toEqual([command, code])
  }
})

test("stdin is read only when asked for, and a new host holds none of its caller's pipes", async () => {
  await home.ok("host", "stop", "--force")
  const pipeline = home.shell("drover run shell 'echo ran' --yolo 2>&1 3>&1 9>&1 | cat; read line; echo $line")
  await pipeline.until(({ stdout }) => stdout === "ran\n")
  pipeline.child.stdin.write("still unread\n")
  expect((await pipeline.done).stdout).toBe("ran\nstill unread\n")
})
