import { parseEnvFile } from "../../domain/env-file.ts"
import { refusal } from "../../domain/refusal.ts"
import type { Variables } from "../../domain/values.ts"
import type { Settings } from "./config.ts"
import { configuredPath, type HomeService } from "./home.ts"
import { readSettingsFile } from "./settings-file.ts"

const isKept = (name: string): boolean =>
  /^(PATH|HOME|LANG|LANGUAGE|LC_(ALL|CTYPE|COLLATE|MESSAGES|MONETARY|NUMERIC|TIME))$/.test(name)

export const keptOf = (variables: Readonly<Record<string, string | undefined>>): Variables =>
  Object.fromEntries(
    Object.keys(variables)
      .filter(isKept)
      .sort()
      .flatMap((name) => (variables[name] === undefined ? [] : [[name, variables[name]]])),
  )

/**
 * Throws a refusal if the connection is unknown or unreadable.
 * Its `$NAME` sees only the variables that the log keeps, so that it can be read again after a restart.
 */
export const readConnection = (
  home: HomeService,
  { connections = {} }: Pick<Settings, "connections">,
  name: string | undefined,
  kept: Variables = keptOf(process.env),
): Variables => {
  if (name === undefined) return {}
  const path = Object.hasOwn(connections, name) ? connections[name] : undefined
  if (path === undefined) {
    const example = `{"connections": {"${name}": "/path/to/file.env"}}`
    throw refusal(
      "connection_not_found",
      `There is no connection "${name}". Add it to ${home.file("config")}: ${example}`,
    )
  }
  const file = configuredPath(home, path)
  return parseEnvFile(readSettingsFile(file), file, kept)
}
