import { type AuthorizationMode, authorizationModes, type Capability, capabilities } from "./vocabulary.ts"

/** The sessions that a caller may know of. */
export type Scope =
  | { readonly kind: "all" }
  | { readonly kind: "projects"; readonly paths: ReadonlyArray<string> }
  | { readonly kind: "sessions"; readonly ids: ReadonlyArray<string> }

/** Who is asking, and with what authority. */
export interface Caller {
  /** Stored with each event and receipt. */
  readonly id: string
  readonly capabilities: ReadonlyArray<Capability>
  readonly scope: Scope
  /** The highest mode under which this caller's text may run. */
  readonly cap: AuthorizationMode
}

export const owner: Caller = { id: "owner", capabilities, scope: { kind: "all" }, cap: "yolo" }

/** The cause of events that report what an agent, a timer or a restart did. */
export const host: Caller = { ...owner, id: "host" }

export const isOwner = (caller: Caller): boolean => caller.id === owner.id

export const can = (caller: Caller, capability: Capability): boolean => caller.capabilities.includes(capability)

export const inScope = (scope: Scope, sessionId: string, projectPath: string): boolean => {
  switch (scope.kind) {
    case "all":
      return true
    case "projects":
      return scope.paths.includes(projectPath)
    case "sessions":
      return scope.ids.includes(sessionId)
  }
}

export const isAbove = (mode: AuthorizationMode, other: AuthorizationMode): boolean =>
  authorizationModes.indexOf(mode) > authorizationModes.indexOf(other)

export const capped = (mode: AuthorizationMode, cap: AuthorizationMode = "yolo"): AuthorizationMode =>
  isAbove(mode, cap) ? cap : mode
