import type { SessionId } from "./ids.ts"
import { refusal } from "./refusal.ts"
import type { KeptEnvironment, Policy, SessionSetup } from "./values.ts"
import { type AuthorizationMode, authorizationModes, type Capability, capabilities } from "./vocabulary.ts"

/** The sessions that a caller may know of. */
export type Scope = Policy["scope"]

/** Who is asking, and with what authority. */
export interface Caller extends Omit<Policy, "connection"> {
  /** Stored with each event and receipt. */
  readonly id: string
  /** Set for a hosted agent, with the profiles that wrote the input which it is working on. */
  readonly sessionId?: SessionId | undefined
  readonly authors?: ReadonlyArray<string> | undefined
  /** The revision of the profile that this authority came from. */
  readonly revision?: number | undefined
  /** What a session that this caller creates starts with. Only the owner can send an environment. */
  readonly environment?: KeptEnvironment | undefined
}

export const owner: Caller = {
  id: "owner",
  capabilities,
  scope: { kind: "all" },
  cap: "yolo",
  attachmentRoots: ["/"],
  exportRoots: ["/"],
}

/** The cause of the events of bulletins, which say what an agent, a timer or a restart did. */
export const host: Caller = { ...owner, id: "host" }

export const isOwner = (caller: Caller): boolean => caller.id === owner.id

export const can = (caller: Caller, capability: Capability): boolean => caller.capabilities.includes(capability)

/** Both paths are absolute, and have their links resolved. */
export const isInside = (folder: string, path: string): boolean =>
  folder === "/" || path === folder || path.startsWith(`${folder}/`)

/** A project covers the sessions that work inside it or in its worktrees, and a session covers its Workers. */
export const inScope = (
  scope: Scope,
  sessionId: SessionId | undefined,
  setup: Pick<SessionSetup, "projectPath" | "workspace" | "ancestors">,
): boolean => {
  switch (scope.kind) {
    case "all":
      return true
    case "projects":
      return scope.paths.some((path) => isInside(path, setup.projectPath) || isInside(path, setup.workspace.path))
    case "sessions":
      return scope.ids.some((id) => id === sessionId || setup.ancestors.includes(id))
  }
}

export const isAbove = (mode: AuthorizationMode, other: AuthorizationMode): boolean =>
  authorizationModes.indexOf(mode) > authorizationModes.indexOf(other)

export const capped = (mode: AuthorizationMode, cap: AuthorizationMode = "yolo"): AuthorizationMode =>
  isAbove(mode, cap) ? cap : mode

/** Throws a refusal if a caller may not give work to an agent. */
export const requireAllowedAgent = ({ agents }: Caller, agent: string): void => {
  if (agents === undefined || agents.includes(agent)) return
  throw refusal("agent_not_allowed", `This caller may give work only to: ${agents.join(", ")}.`)
}
