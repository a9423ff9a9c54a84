import {
  asked,
  byCi,
  closed,
  digestOf,
  event,
  held,
  queued,
  replacement,
  revoked,
  running,
  started,
  stopping,
  unchanged,
} from "../fixtures.ts"

const name = "ci"
const policy = {
  capabilities: ["sessions:read"],
  scope: { kind: "all" },
  cap: "ask-for-approval",
  attachmentRoots: [],
  exportRoots: [],
}
const ofProfile = (type, data) => event(type, data, { sessionId: undefined })
const made = ofProfile("profile.created", { name, policy, verifier: digestOf("first"), variables: {} })
const updated = ofProfile("profile.updated", { name, policy: { ...policy, cap: "yolo" } })
const rotated = ofProfile("profile.rotated", { name, verifier: digestOf("second") })
const disabled = ofProfile("profile.disabled", { name })
const withdrawn = ofProfile("profile.revoked", { name })

const changing = (change) => ({
  "changes a profile": { given: [made], when: change.data, events: [change], again: { events: [change] } },
  "changes one that is disabled": { given: [made, disabled], when: change.data, events: [change] },
  "needs the profile": { when: change.data, refusal: "profile_not_found" },
  "cannot bring a revoked one back": { given: [made, withdrawn], when: change.data, refusal: "profile_revoked" },
})
const revocation = { facts: revoked, when: { callerId: "profile:ci" } }

export const profiles = {
  "profiles-create": {
    "makes a profile once": { when: made.data, events: [made], again: { refusal: "profile_exists" } },
    "takes a revoked profile's name": { given: [made, withdrawn], when: made.data, events: [made] },
    "cannot take a disabled one's": { given: [made, disabled], when: made.data, refusal: "profile_exists" },
  },
  "profiles-update": changing(updated),
  "profiles-rotate": changing(rotated),
  "a restore, on each profile": changing(disabled),
  "profiles-revoke": {
    "ends a profile once": { given: [made], when: { name }, events: [withdrawn], again: unchanged },
    "needs the profile": { when: { name }, refusal: "profile_not_found" },
  },
  "profiles-update, on each session": {
    "holds its run to a lower cap at once": {
      given: [started("run", byCi), asked("a")],
      facts: { capOf: () => "deny-unapproved" },
      events: [event("run.capped", { cap: "deny-unapproved" }), closed("a", "denied")],
      again: unchanged,
    },
    "changes nothing without a run": {
      given: queued("a", byCi),
      facts: { capOf: () => "deny-unapproved" },
      ...unchanged,
    },
    "leaves a higher cap to the next run": {
      given: started("run", byCi),
      facts: { capOf: () => "yolo" },
      ...unchanged,
    },
    "leaves the owner's run alone": { given: running, facts: { capOf: () => "deny-unapproved" }, ...unchanged },
  },
  "profiles-revoke, on each session": {
    "stops its run and holds its follow-ups": {
      given: [started("run", byCi), queued("a", byCi), queued("b")],
      ...revocation,
      events: [held("a", "profile_revoked"), stopping("profile_revoked")],
      again: unchanged,
    },
    "calls its replacement off": {
      given: [running, replacement(byCi)],
      ...revocation,
      events: [stopping("profile_revoked")],
    },
    "leaves another's run alone": {
      given: started("run", { ...byCi, authors: ["profile:other"] }),
      ...revocation,
      ...unchanged,
    },
  },
}
