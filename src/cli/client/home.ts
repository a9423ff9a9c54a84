import { homedir } from "node:os"
import { join, resolve } from "node:path"
import { homeFiles } from "../../domain/protocol.ts"

export const homePath = (): string => resolve(process.env.DROVER_HOME || join(homedir(), ".drover"))

export const homeFile = (name: keyof typeof homeFiles): string => join(homePath(), homeFiles[name])
