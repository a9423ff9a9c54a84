import { readFileSync } from "node:fs"
import { decideBulletin } from "../../../src/domain/decisions/bulletins.ts"
import { decide } from "../../../src/domain/decisions/decide.ts"
import { erase, finishErasure } from "../../../src/domain/decisions/erasing.ts"
import { importItems } from "../../../src/domain/decisions/importing.ts"
import { decideProfile, withdrawAuthority } from "../../../src/domain/decisions/profiles.ts"
import { enforceCaps } from "../../../src/domain/decisions/requests.ts"
import { operationNames, operations } from "../../../src/domain/operations/index.ts"
import { evolveProfile } from "../../../src/domain/profile.ts"
import { MAIN } from "./fixtures.ts"

// How the host calls each decider. The lists come from the source, so that a new command is on them at once.

const onMain = (act) => ({ sessionId: MAIN, act: (verdict, when) => act(verdict.onOther(MAIN), when) })

const sessionCommand = (name) => {
  const { input, outcome } = operations[name]
  if ("sessionId" in input.fields || "delegationId" in input.fields)
    return { outcome, ...onMain((decision, when) => decide(decision, name, when)) }
  return { outcome, sessionId: "dr_1", act: (verdict, when) => decide(verdict.create(when.blueprint), name, when) }
}

const bulletin = (type) => onMain((decision, when) => decideBulletin(decision, { type, runId: "dr_run", ...when }))

const profileCommand = (type) => ({
  sessionId: undefined,
  act: (verdict, data, log) => {
    const profile = log.filter((event) => event.type.startsWith("profile.")).reduce(evolveProfile, undefined)
    for (const event of decideProfile(profile, { type, data })) verdict.stamp(undefined, event)
  },
})

/** A bulletin is only a type, which leaves no list to import. */
const bulletinSource = readFileSync(new URL("../../../src/domain/decisions/bulletins.ts", import.meta.url), "utf8")
const bulletinTypes = Array.from(bulletinSource.matchAll(/case "(\w+\.\w+)":/g), ([, type]) => type)

export const commandNames = operationNames.filter((name) => operations[name].kind === "command")
const sessionCommandNames = commandNames.filter((name) => "afterSequence" in operations[name].outcome.fields)

export const deciders = {
  ...Object.fromEntries(sessionCommandNames.map((name) => [name, sessionCommand(name)])),
  ...Object.fromEntries(bulletinTypes.map((type) => [type, bulletin(type)])),
  "profiles-create": profileCommand("profile.created"),
  "profiles-update": profileCommand("profile.updated"),
  "profiles-rotate": profileCommand("profile.rotated"),
  "profiles-revoke": profileCommand("profile.revoked"),
  "a restore, on each profile": profileCommand("profile.disabled"),
  "profiles-update, on each session": onMain(enforceCaps),
  "profiles-revoke, on each session": onMain((decision, { callerId }) => withdrawAuthority(decision, callerId)),
  clean: { sessionId: MAIN, act: erase },
  "clean, after the vacuum": { sessionId: MAIN, act: (verdict) => finishErasure(verdict, MAIN) },
  import: onMain((decision, { items }) => importItems(decision, items)),
}
