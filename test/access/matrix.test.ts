import { execSync } from "node:child_process"
import { expect, test } from "vitest"
import { operations } from "../../src/domain/operations/index.ts"
import { exitCodes } from "../../src/domain/refusal.ts"
import { capabilities } from "../../src/domain/vocabulary.ts"
import { grant, ownerOf, projects, servingHome, stranger } from "./profiles.ts"
import { samples } from "./samples.ts"
import { stages } from "./stages.ts"

const without = (...taken) => capabilities.filter((capability) => !taken.includes(capability))

const lapsedCallers = async (home) => {
  const [rotated, revoked, active] = [await grant(home), await grant(home), await grant(home)]
  await ownerOf(home).ok("profiles-rotate", { name: rotated.name, verifier: stranger(home, rotated.name).verifier })
  await ownerOf(home).ok("profiles-revoke", { name: revoked.name })
  return { rotated, revoked, wrong: stranger(home, active.name), unknown: stranger(home, "nobody") }
}

test("every operation that a profile can call has a sample, and every sample an operation", () => {
  const callable = Object.keys(operations).filter((name) => operations[name].needs !== "owner")
  expect(callable.filter((name) => !(name in samples))).toEqual([])
  expect(Object.keys(samples).filter((name) => !(name in operations))).toEqual([])
})

test("every operation checks its credential, each of its capabilities and its scope", {
  timeout: 180_000,
}, async () => {
  const home = await servingHome()
  execSync("git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first", {
    cwd: home.work,
  })
  const lapsed = await lapsedCallers(home)
  const roots = { attachmentRoots: [home.work], exportRoots: [home.work] }
  const holding = (capabilities) => grant(home, { capabilities, scope: projects(home.work), ...roots })
  const { sessionId: otherId } = await ownerOf(home).ok("create", { directory: home.folder("other"), agent: "shell" })
  const outsiders = [
    await grant(home, { scope: projects(home.folder("other")), ...roots }),
    await grant(home, { scope: { kind: "sessions", ids: [otherId] }, ...roots }),
  ]

  for (const [name, { needs, fieldNeeds = {} }] of Object.entries(operations)) {
    const [stage, inputFor, success = 0] = samples[name] ?? ["idle", () => ({})]
    const staged = await stages[stage](home)
    const { sessionId } = staged
    const sample = inputFor({ runId: sessionId, directory: home.work, ...staged })
    const input = Object.fromEntries(Object.entries(sample).filter(([field]) => !(field in fieldNeeds)))
    const expectExit = async (code, situation, caller, given = input) => {
      const { error, raw } = await caller.attempt(name, given)
      expect.soft(error ? exitCodes[error.kind] : 0, `${name} ${situation}: ${raw.slice(0, 300)}`).toBe(code)
      return raw
    }

    for (const [kind, caller] of Object.entries(lapsed)) await expectExit(3, `with a ${kind} credential`, caller)
    if (needs === "owner") {
      await expectExit(4, "with every capability", await grant(home))
      continue
    }

    for (const lacking of needs.oneOf ? [needs.oneOf] : needs.map((capability) => [capability]))
      await expectExit(4, `without ${lacking}`, await holding(without(...lacking)))
    const needed = needs.oneOf ?? needs
    for (const [field, capability] of Object.entries(fieldNeeds)) {
      const withField = { ...input, [field]: sample[field] ?? true }
      await expectExit(4, `with ${field}, without ${capability}`, await holding(without(capability)), withField)
      await expectExit(0, `with ${field} and ${capability}`, await holding([...needed, capability]), withField)
    }

    for (const outsider of outsiders) {
      const idBody = sessionId.slice("dr_".length)
      if (JSON.stringify(input).includes(idBody)) {
        const absentId = "0".repeat(idBody.length)
        const absent = await outsider.attempt(name, JSON.stringify(input).replaceAll(idBody, absentId))
        const hidden = await expectExit(5, "out of scope", outsider)
        expect.soft(hidden.replaceAll(idBody, absentId), `${name} tells hidden from absent`).toBe(absent.raw)
      } else {
        const answer = await expectExit("directory" in input ? 4 : 0, "out of scope", outsider)
        expect.soft(answer, `${name} out of scope`).not.toContain(sessionId)
      }
    }

    await expectExit(success, `with only ${needed}`, await holding(needed))
    await ownerOf(home).attempt("interrupt", { sessionId })
  }
})

test("operations need the capabilities that the manual gives them", () => {
  const manual = {
    discover: "list ps",
    read: "status read turns items queue-list requests-list usage wait wait-boundary",
    create: "create",
    "create start": "launch",
    start: "start",
    message: "message follow-up",
    "message interrupt": "replace",
    steer: "steer",
    interrupt: "interrupt",
    queue: "queue-pause queue-resume queue-reorder queue-withdraw",
    "queue steer": "promote",
    "queue message": "queue-edit",
    organize: "rename archive unarchive",
    authorization: "authorization-set authorization-clear",
  }
  for (const [needs, names] of Object.entries(manual))
    for (const name of names.split(" "))
      expect(operations[name].needs, name).toEqual(needs.split(" ").map((need) => `sessions:${need}`))
  for (const name of Object.keys(operations).filter((name) => /^(profiles|projections|host)-/.test(name)))
    expect(operations[name].needs, name).toBe("owner")
})

test("the CLI exits 3, 4 and 5, and never falls back to the owner", async () => {
  const home = await servingHome()
  const { sessionId } = await stages.idle(home)
  const reader = await grant(home, { capabilities: ["sessions:read"], scope: projects(home.folder("other")) })
  const all = await grant(home)
  const cases = [
    [3, "ps", ...stranger(home, reader.name).flags],
    [3, "ps", "--profile", "nobody"],
    [3, "ps", { env: { DROVER_PROFILE: "nobody" } }],
    [3, "ps", "--profile", ""],
    [4, "ps", ...reader.flags],
    [4, "access", "profiles", "rotate", all.name, "--credential-store", ...all.flags],
    [4, "host", "backup", "copy", ...all.flags],
    [4, "host", "restore", "copy", ...all.flags],
    [4, "host", "stop", ...all.flags],
    [4, "doctor", ...all.flags],
    [4, "send", sessionId, "true", "--env", "A=b", ...all.flags],
    [5, "sessions", "status", sessionId, ...reader.flags],
    [0, "ps", ...all.flags, { env: { DROVER_AGENT_RUN: "1" } }],
  ]
  for (const [code, ...args] of cases) {
    const { stdout, stderr, ...result } = await home.json(...args)
    expect.soft(result.code, `${args.join(" ")}: ${stdout}${stderr}`).toBe(code)
    if (code === 3 || code === 4) expect.soft(stdout, args.join(" ")).toBe("")
  }
})
