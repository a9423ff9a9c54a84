import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Refusal } from "../domain/refusal.ts"
import type { LogDatabase } from "../eventlog/database.ts"
import { EventLog } from "../eventlog/event-log.ts"
import { Lineage } from "../eventlog/lineage.ts"
import { Positions } from "../eventlog/positions.ts"
import { Reader } from "../eventlog/reader.ts"
import { Receipts } from "../eventlog/receipts.ts"
import { Writer } from "../eventlog/writer.ts"
import { Profiles } from "../projections/profiles.ts"
import type { Projection } from "../projections/projection.ts"
import { Projections } from "../projections/projections.ts"
import { SessionStates } from "../projections/session-states.ts"
import type { Agents } from "./core/agents.ts"
import { Authorities } from "./core/authorities.ts"
import { Changes } from "./core/changes.ts"
import { Environments } from "./core/environments.ts"
import { Lifetime } from "./core/lifetime.ts"
import { Outbox } from "./core/outbox.ts"
import { Pipeline } from "./core/pipeline.ts"
import { Senders } from "./core/senders.ts"
import { resumePurge } from "./features/history/cleaning/purge.ts"
import { reactToExports } from "./features/history/exports/reactor.ts"
import { distrustRestoredLog } from "./features/operator/after-restore.ts"
import type { KeeperProcesses } from "./features/runs/keeper-processes.ts"
import { Keepers } from "./features/runs/keepers.ts"
import { reactToRuns } from "./features/runs/reactor.ts"
import { Search } from "./features/search/search.ts"
import { reactToWorkspaces } from "./features/workspaces/reactor.ts"
import type { Runners } from "./keeper/runners/runner.ts"
import type { Runtimes } from "./keeper/runtimes/runtime.ts"
import { Config } from "./os/config.ts"
import type { Home } from "./os/home.ts"

/** What a host stands on. A simulation supplies its own. */
export type Foundations = Home | LogDatabase | Runners | Runtimes | KeeperProcesses

type Core =
  | Writer
  | EventLog
  | Receipts
  | Positions
  | Reader
  | Lineage
  | Projections
  | SessionStates
  | Profiles
  | Authorities
  | Config
  | Lifetime
  | Changes
  | Environments
  | Senders
  | Pipeline

/** All that it takes to decide, commit and query, read from the bottom up. Nothing here causes an effect. */
export const core = (
  projections: ReadonlyArray<Projection>,
  randomId: string,
): Layer.Layer<Core, Refusal, Home | LogDatabase> =>
  Pipeline.layer.pipe(
    Layer.provideMerge(
      Layer.mergeAll(Authorities.layer, Environments.layer, Senders.layer, Changes.layer, Reader.layer),
    ),
    Layer.provideMerge(Projections.layer(projections)),
    Layer.provideMerge(Lineage.layer(randomId)),
    Layer.provideMerge(
      Layer.mergeAll(
        SessionStates.layer,
        Profiles.layer,
        Receipts.layer,
        Positions.layer,
        Config.layer,
        Lifetime.layer,
      ),
    ),
    Layer.provideMerge(EventLog.layer),
    Layer.provideMerge(Writer.layer),
  )

/** A whole host but for its socket. Once it is built, what the last host left has been taken up or settled. */
export const services = (
  projections: ReadonlyArray<Projection>,
  randomId: string,
  search = Search.layer,
): Layer.Layer<Core | Outbox | Keepers | Agents | Search, Refusal, Foundations> =>
  Layer.scopedDiscard(Effect.all([reactToRuns, reactToWorkspaces, reactToExports, resumePurge])).pipe(
    Layer.provideMerge(Layer.effectDiscard(distrustRestoredLog)),
    Layer.provideMerge(Keepers.layer),
    Layer.provideMerge(Outbox.layer),
    Layer.provideMerge(search),
    Layer.provideMerge(core(projections, randomId)),
  )
