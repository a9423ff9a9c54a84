import assert from "node:assert/strict"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { runFailure } from "../../src/host/keeper/run-failure.ts"

/** Agents that do one thing, chosen by chance, each time that the simulation gives them a turn. */
export class SimulatedAgents {
  alive = new Set()
  /** The ids of the inputs that an agent has read. */
  read = new Set()
  /** What was said for each input that began a run. */
  said = new Map()

  runtime = {
    open: () => Effect.succeed({ stderr: () => "", mark: Effect.succeed(Effect.void) }),
    reap: Effect.sync(() => this.alive.clear()),
  }

  constructor(world) {
    this.world = world
  }

  #read(host, inputId, text) {
    host.mayCrash()
    if (host.isDead) return
    assert(!this.read.has(inputId), `${inputId} reached an agent twice`)
    this.world.model.checkHandover(inputId, text)
    this.read.add(inputId)
    host.mayCrash()
  }

  open(host, launch) {
    return Effect.gen(this, function* () {
      const { chance } = this.world
      if (host.isDead) return yield* Effect.never
      if (this.world.hasFaults && chance.happens(0.05)) return yield* runFailure("agent_exited", "It died at start.")
      const process = {
        host,
        launch,
        sessionId: launch.environment.DROVER_SESSION_ID,
        gone: yield* Deferred.make(),
        steers: [],
      }
      this.world.guard(() =>
        assert(![...this.alive].some(({ sessionId }) => sessionId === process.sessionId), "a session has two agents"),
      )
      this.alive.add(process)
      // A dead host ends nothing: its agents are left for the next one to reap.
      yield* Effect.addFinalizer(() => Effect.sync(() => host.isDead || this.alive.delete(process)))
      return {
        turn: ({ inputId, text }) =>
          Effect.async((resume) => {
            this.world.guard(() => this.#read(host, inputId, text))
            process.turn = { inputId, end: resume }
            this.said.set(inputId, "")
          }).pipe(
            Effect.ensuring(
              Effect.sync(() => Object.assign(process, { turn: undefined, steers: [], isCancelled: false })),
            ),
          ),
        steer: (prompt) => Effect.sync(() => process.steers.push(prompt)),
        cancel: Effect.sync(() => Object.assign(process, { isCancelled: true })),
        gone: process.gone,
      }
    })
  }

  get working() {
    return [...this.alive].filter(({ turn, host, hasDied }) => turn !== undefined && !host.isDead && !hasDied)
  }

  finish(process, result = Effect.succeed("completed")) {
    const { end } = process.turn
    process.turn = undefined
    end(result)
  }

  act(process) {
    const { chance } = this.world
    const { host, launch, turn, steers } = process
    const say = () => {
      const text = `${chance.below(100)} `
      this.said.set(turn.inputId, this.said.get(turn.inputId) + text)
      launch.emit({ type: "text", kind: "assistant_message", text })
    }
    const advanceSteer = (progress) => () => {
      const { inputId, text } = progress === "taken" ? steers[0] : steers.shift()
      if (progress !== "taken") this.#read(host, inputId, text)
      launch.emit({ type: "steer", inputId, progress })
    }
    const ask = () =>
      host.run(launch.ask({ kind: "permission", details: { tool: "t", title: `${chance.below(3)}` } }), () => {})
    const die = () => {
      process.hasDied = true
      Deferred.unsafeDone(process.gone, Effect.succeed(runFailure("agent_exited", "It died.")))
    }
    chance.weighted([
      [5, say],
      [2, ask],
      [1, () => launch.emit({ type: "usage", usage: { input_tokens: 1 }, cumulative: false })],
      [steers.length && 3, advanceSteer("taken")],
      [steers.length && 3, advanceSteer("read")],
      [steers.length && 0.5, advanceSteer("handled")],
      [3, () => this.finish(process)],
      [process.isCancelled ? 6 : 0, () => this.finish(process, Effect.succeed("cancelled"))],
      [0.5, () => this.finish(process, runFailure("agent_error", "The model refused."))],
      [0.3, die],
    ])()
  }
}
