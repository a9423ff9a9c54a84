import { homedir } from "node:os"
import { join, resolve } from "node:path"
import { homeFiles } from "../../domain/protocol.ts"

export type EnvironmentVariables = Readonly<Record<string, string | undefined>>

/** The home that an environment names. */
export const homeOf = (variables: EnvironmentVariables): string =>
  resolve(variables.DROVER_HOME || join(variables.HOME || homedir(), ".drover"))

export const homeFile = (home: string, name: keyof typeof homeFiles): string => join(home, homeFiles[name])
