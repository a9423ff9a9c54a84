import { randomUUID } from "node:crypto"
import type { InputOf } from "../src/domain/operations/index.ts"
import { credentialFor } from "../src/domain/protocol.ts"
import { sha256 } from "../src/host/os/digest.ts"
import type { Drover } from "./drover.ts"

type Policy = InputOf<"profiles-create">["policy"]

interface Profile {
  readonly name: string
  readonly policy: Policy
  readonly credential: string
  readonly verifier: string
}

export const newProfile = (scope: Policy["scope"] = { kind: "all" }): Profile => {
  const name = randomUUID()
  const credential = credentialFor(name, randomUUID())
  const capabilities = ["sessions:discover", "sessions:read", "sessions:message"] as const
  return {
    name,
    credential,
    verifier: sha256(credential),
    policy: { capabilities, scope, cap: "yolo", attachmentRoots: [], exportRoots: [] },
  }
}

export const addProfile = async (drover: Drover, scope?: Policy["scope"]): Promise<Profile> => {
  const { credential, ...input } = newProfile(scope)
  await drover.api("profiles-create", { ...input, variables: {} })
  return { credential, ...input }
}
