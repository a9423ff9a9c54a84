import { statSync } from "node:fs"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Refusal } from "../../domain/refusal.ts"
import type { ConfigFile } from "./hand-written.ts"
import { Home } from "./home.ts"
import { parseSettingsFile } from "./settings-file.ts"

const defaults = {
  maxActiveRuns: 64,
  maxWorkersPerParent: 8,
  maxDepth: 8,
  idleExitSeconds: 300,
  warmAgentSeconds: 120,
  backgroundSeconds: 600,
  agentStartSeconds: 30,
  heartbeatSeconds: 60,
}

export type Settings = ConfigFile & typeof defaults

export interface ConfigService {
  /** Reads config.json again if it has changed, and fails if it is broken. */
  readonly refresh: Effect.Effect<Settings, Refusal>
  /** The last settings that could be read. */
  readonly current: () => Settings
}

const make = Effect.gen(function* () {
  const file = (yield* Home).file("config")
  let settings: Settings = defaults
  let readAt: string | undefined
  const refresh = Effect.gen(function* () {
    const stats = statSync(file, { throwIfNoEntry: false })
    const stamp = stats && `${stats.ino}:${stats.ctimeMs}:${stats.size}`
    if (stamp === readAt) return settings
    const written = stats && (yield* parseSettingsFile(file, ({ parseConfig }, text) => parseConfig(text, file)))
    settings = { ...defaults, ...written } as Settings
    readAt = stamp
    return settings
  })
  // A broken file stops new work, and must not keep anyone from reading or ending what is there.
  yield* Effect.ignore(refresh)
  return Config.of({ refresh, current: () => settings })
})

export class Config extends Context.Tag("Config")<Config, ConfigService>() {
  static readonly layer: Layer.Layer<Config, never, Home> = Layer.effect(Config, make)
}
