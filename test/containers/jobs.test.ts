import { randomInt } from "node:crypto"
import { expect, test } from "vitest"
import { containedHome, processesWith } from "./harness.ts"

test.each(["busybox", "docker"])("a job in %s keeps its container, is shown, and ends at kill", async (kind) => {
  const { home, run, send } = await containedHome(kind, { config: { warmAgentSeconds: 0.05 } })
  const job = `sleep 9${randomInt(1e8)}`
  const { session_id: id } = await run(`${job} >/dev/null 2>&1 &`)
  expect((await home.event(id, "jobs.running")).data.commands).toEqual([job])
  expect((await send(id, "cat /proc/[0-9]*/cmdline | tr '\\0' ' '")).final).toContain(job)
  await home.ok("kill", id)
  expect(processesWith(` ${job}`)).toEqual([])
  expect((await home.event(id, "jobs.ended")).data).toEqual({ reason: "stopped", commands: [job] })
})
