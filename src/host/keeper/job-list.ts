import { limits } from "../../domain/limits.ts"
import type { Sink } from "./recorder/recorder.ts"

/** The jobs in all of a session's places. Each change is posted. */
export class JobList {
  readonly #byPlace = new Map<object, ReadonlyArray<string>>()

  constructor(private readonly sink: Sink) {}

  of(place: object): ReadonlyArray<string> {
    return this.#byPlace.get(place) ?? []
  }

  /** `stopped` are those that Drover has just ended there. */
  update(place: object, running: ReadonlyArray<string>, stopped: ReadonlyArray<string> = []): void {
    if (stopped.length === 0 && JSON.stringify(running) === JSON.stringify(this.of(place))) return
    if (running.length > 0) this.#byPlace.set(place, running)
    else this.#byPlace.delete(place)
    this.sink.post({
      type: "jobs.update",
      runId: undefined,
      running: [...this.#byPlace.values()].flat().slice(0, limits.jobsListed),
      stopped: stopped.slice(0, limits.jobsListed),
    })
  }
}
