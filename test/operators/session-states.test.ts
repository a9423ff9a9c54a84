import { expect, test } from "vitest"
import { script, TestHome } from "../support/home.ts"
import { inLog } from "./log-file.ts"

test("verify and doctor find a stored session state that the log does not lead to, and a rebuild mends it", async () => {
  const home = new TestHome()
  const calls = Array.from({ length: 600 }, () => ({ tool: "t" }))
  const id = await home.launch(home.puppet(), script(...calls))
  await home.wait(id)
  await home.ok("send", id, script(...calls))
  await home.wait(id)
  await home.ok("projections", "verify")
  await home.ok("doctor")
  await home.ok("host", "stop")
  inLog(home, (db) =>
    db.exec(`
      UPDATE session_states SET state = json_set(state, '$.authorization', 'yolo')
        WHERE sequence = (SELECT max(sequence) FROM session_states);
      INSERT INTO session_states SELECT 'dr_stranger', version, sequence, state FROM session_states LIMIT 1`),
  )

  const { code, stdout } = await home.cli("doctor")
  expect([code, stdout]).toEqual([1, expect.stringMatching(new RegExp(`${id}.* differs in authorization`))])
  const verified = await home.json("projections", "verify")
  expect(verified.code).toBe(1)
  expect(verified.outcome.differences.map(({ problem }) => problem).sort()).toEqual([
    "differs in authorization",
    "is not in the log",
  ])

  await home.ok("projections", "rebuild", "session_states")
  await home.ok("projections", "verify")
  await home.ok("doctor")
  await home.ok("send", id, script({ permission: { title: "Run it", kind: "execute" } }))
  expect(await home.wait(id)).toMatchObject({ state: "needs_input" })
})
