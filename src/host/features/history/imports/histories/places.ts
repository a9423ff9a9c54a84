import { homedir } from "node:os"
import { isAbsolute, join } from "node:path"
import { type Refusal, refusal } from "../../../../../domain/refusal.ts"
import type { Variables } from "../../../../../domain/values.ts"
import type { Program } from "../../../../keeper/runners/native/programs.ts"

/** A path in the home of the user who asked, whose variables may not be the host's. */
export const inUserHome = (variables: Variables, path: string): string => join(variables.HOME || homedir(), path)

export const noHistory = ({ title }: Program, place: string, detail = ""): Refusal =>
  refusal(
    "folder_not_found",
    `${title} has no history in ${place}. If it is elsewhere, give its file or folder.${detail}`,
  )

/** The id goes on the agent's command line, where it must not pass for an option. */
export const isLocated = (contextId: string, directory: string): boolean =>
  /^\w[\w.-]*$/.test(contextId) && isAbsolute(directory)

export const UNLOCATED = "It does not say which conversation it is, or in which folder."
