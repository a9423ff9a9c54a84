import * as Effect from "effect/Effect"
import type { Finding } from "../../../domain/maintenance.ts"
import type { Refusal } from "../../../domain/refusal.ts"
import type { RunFailure } from "../../keeper/run-failure.ts"
import type { Runners } from "../../keeper/runners/runner.ts"
import { DEFAULT_IMAGE, findEngine, requireImage } from "../../keeper/runtimes/docker/engine.ts"
import { call, findAccounts } from "../../keeper/runtimes/e2b/service.ts"
import { Config, type Settings } from "../../os/config.ts"
import { Home } from "../../os/home.ts"
import { surveyAgents } from "../definitions/catalog.ts"

const findingOf = (check: Effect.Effect<string, RunFailure>): Effect.Effect<Finding> =>
  Effect.match(check, {
    onSuccess: (message) => ({ status: "ok", message }),
    onFailure: ({ message }) => ({ status: "problem", message }),
  })

const checkImage = (settings: Settings, image: string): Effect.Effect<string, RunFailure> =>
  findEngine(settings, process.env).pipe(
    Effect.tap((engine) => requireImage(engine, image)),
    Effect.map(({ command }) => `${command[0]} has the image ${image}.`),
  )

/** Calls an engine or E2B only if config.json or a definition asks for it. */
export const examineRuntimes: Effect.Effect<ReadonlyArray<Finding>, Refusal, Home | Config | Runners> = Effect.gen(
  function* () {
    const home = yield* Home
    const settings = (yield* Config).current()
    const { definitions } = yield* surveyAgents(undefined)
    const images = definitions.flatMap(({ runtime, image = DEFAULT_IMAGE }) => (runtime === "docker" ? image : []))
    if (images.length === 0 && settings.containerEngine !== undefined) images.push(DEFAULT_IMAGE)
    const checks = [...new Set(images)].map((image) => checkImage(settings, image))
    if (definitions.some(({ runtime }) => runtime === "e2b")) {
      const tryKeys = Effect.flatMap(findAccounts(home, settings), (accounts) =>
        Effect.forEach(accounts, (account) =>
          call("list sandboxes", ({ Sandbox }) => Sandbox.list({ ...account, limit: 1 }).nextItems()),
        ),
      )
      checks.push(Effect.as(tryKeys, "E2B accepts the key."))
    }
    return yield* Effect.forEach(checks, findingOf)
  },
)
