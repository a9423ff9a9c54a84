import { byCi, delivered, draining, ended, event, note, revoked, running, started, unchanged } from "../fixtures.ts"

const hasJobs = event("jobs.running", { count: 2 })
const jobsEnded = (reason, commands = []) => event("jobs.ended", { reason }, { text: { commands } })
const completed = event("run.completed", { lastOrder: 1, followed: false })
const finished = (name, data) => [started(name, data), delivered(name), completed]
const opensRun = (data) => ["input.accepted", event("run.started", { unprompted: true, kind: "system", ...data })]
const asOwner = { authors: undefined, cap: undefined }

export const afterwork = {
  "run.open": {
    "opens one run, which leaves the reports unread": {
      given: [ended, note()],
      events: opensRun({ ...asOwner, noteCount: undefined }),
      again: unchanged,
    },
    "is under the cap of the run before it": { given: finished("a", byCi), events: opensRun(byCi) },
    "is under the cap of an earlier run whose job goes on": {
      given: [started("a", byCi), hasJobs, completed, finished("b")],
      events: opensRun(byCi),
    },
    "is under the cap of an earlier run whose job ended just before the latest did": {
      given: [started("a", byCi), hasJobs, completed, started("b"), jobsEnded("finished"), completed],
      events: opensRun(byCi),
    },
    "is not under the cap of a run that left nothing": {
      given: [finished("a", byCi), finished("b")],
      events: opensRun(asOwner),
    },
    "gets no permission for an author who has been revoked": {
      given: finished("a", byCi),
      facts: revoked,
      events: opensRun({ cap: "deny-unapproved" }),
    },
    "leaves the turn to an active run": { given: running, ...unchanged },
    "opens none while draining": { given: ended, facts: draining, ...unchanged },
  },
  "jobs.update": {
    "records what was ended, and then what goes on": {
      given: [ended, hasJobs],
      when: { running: ["vite"], stopped: ["make"] },
      events: [jobsEnded("stopped", ["make"]), event("jobs.running", { count: 1 }, { text: { commands: ["vite"] } })],
    },
    "records once that the last has finished": {
      given: [ended, hasJobs],
      when: { running: [], stopped: [] },
      events: [jobsEnded("finished")],
      again: unchanged,
    },
  },
  "jobs.lose": {
    "records the end once": { given: [ended, hasJobs], events: [jobsEnded("host_lost")], again: unchanged },
  },
  "stop-jobs": {
    "asks them to stop, also while draining": {
      given: [ended, hasJobs],
      facts: draining,
      events: ["jobs.stopping"],
      outcome: { effect: "jobs-stopping", jobCount: 2 },
      again: { events: ["jobs.stopping"], outcome: { effect: "jobs-stopping", jobCount: 2 } },
    },
    "is refused where there are none": { given: ended, refusal: "turn_idle" },
    "is refused during a run": { given: [running, hasJobs], refusal: "session_not_idle" },
  },
}
