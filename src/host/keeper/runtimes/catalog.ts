import type { RuntimeName } from "../../../domain/vocabulary.ts"
import type { HomeService } from "../../os/home.ts"
import { dockerRuntime } from "./docker/runtime.ts"
import { e2bRuntime } from "./e2b/runtime.ts"
import { localRuntime } from "./local.ts"
import type { Runtime } from "./runtime.ts"

export const runtimeCatalog = (home: HomeService): Readonly<Record<RuntimeName, Runtime>> => ({
  local: localRuntime(home),
  docker: dockerRuntime(home),
  e2b: e2bRuntime(home),
})
