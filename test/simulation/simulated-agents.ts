import assert from "node:assert/strict"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { runFailure } from "../../src/host/keeper/run-failure.ts"

const TOO_MUCH_FOR_THE_RESERVE = "x".repeat(270_000)

/** Agents that do one thing, chosen by chance, each time that the simulation gives them a turn. */
export class SimulatedAgents {
  alive = new Set()
  /** The ids of the inputs that an agent has read. */
  read = new Set()
  /** What was done for each input that began a run. */
  turns = new Map()
  #requestCount = 0

  constructor(world) {
    this.world = world
  }

  reap(isDead) {
    for (const process of [...this.alive].filter(({ keeper }) => isDead(keeper.id))) {
      this.world.guard(() => assert(process.keeper.isGone, "the agent of a living keeper was reaped"))
      this.alive.delete(process)
    }
  }

  #read(keeper, inputId, text) {
    keeper.mayDie()
    if (keeper.isGone) return
    assert(!this.read.has(inputId), `${inputId} reached an agent twice`)
    this.world.model.checkHandover(inputId, text)
    this.read.add(inputId)
    keeper.mayDie()
  }

  /** Starting and ending take a while now and then. */
  #dawdle(keeper) {
    const { chance, hasFaults } = this.world
    return hasFaults && !keeper.isGone && chance.happens(0.1) ? Effect.sleep(chance.pick([100, 2000])) : Effect.void
  }

  #begin(process, { inputId, text }, end) {
    const { keeper, launch } = process
    if (keeper.isGone) return
    process.turn = { keeper, inputId, end, said: "", usageCount: 0, steers: [], handed: new Set(), asking: new Set() }
    this.turns.set(inputId, process.turn)
    this.#read(keeper, inputId, text)
    this.world.duties.checkEnvironment(inputId, launch.environment.SENDER)
  }

  #takeSteer({ turn }, prompt) {
    if (turn === undefined) return
    assert(!turn.handed.has(prompt.inputId), `the steer ${prompt.inputId} reached an agent twice`)
    turn.handed.add(prompt.inputId)
    turn.steers.push(prompt)
  }

  open(keeper, launch) {
    return Effect.gen(this, function* () {
      const { world } = this
      const { sessionId } = keeper
      if (keeper.isGone) return yield* Effect.never
      if (world.hasFaults && world.chance.happens(0.05)) return yield* runFailure("agent_exited", "It died at start.")
      const process = { keeper, launch, sessionId, gone: yield* Deferred.make() }
      world.guard(() =>
        assert(![...this.alive].some((other) => other.sessionId === sessionId), "a session has two agents"),
      )
      this.alive.add(process)
      // A dead keeper ends nothing: its agent is left for a host to reap.
      yield* Effect.addFinalizer(() =>
        Effect.map(this.#dawdle(keeper), () => keeper.isGone || this.alive.delete(process)),
      )
      yield* this.#dawdle(keeper)
      return {
        turn: (prompt) =>
          Effect.async((end) => world.guard(() => this.#begin(process, prompt, end))).pipe(
            Effect.ensuring(Effect.sync(() => Object.assign(process, { turn: undefined }))),
          ),
        steer: (prompt) => Effect.sync(() => world.guard(() => this.#takeSteer(process, prompt))),
        cancel: Effect.sync(() => Object.assign(process.turn ?? {}, { isCancelled: true })),
        isIrreplaceable: world.chance.happens(0.2),
        gone: process.gone,
      }
    })
  }

  get working() {
    return [...this.alive].filter(({ turn, keeper, hasDied }) => turn !== undefined && !keeper.isGone && !hasDied)
  }

  finish(process, result = undefined) {
    const { turn } = process
    process.turn = undefined
    turn.outcome = result === undefined ? "run.completed" : "run.failed"
    turn.end(result ?? Effect.succeed("completed"))
  }

  #ask({ launch, turn }) {
    const title = `request ${++this.#requestCount}`
    turn.asking.add(title)
    Effect.runFork(launch.ask({ kind: "permission", details: { tool: "t", title } })).addObserver(({ value }) => {
      turn.asking.delete(title)
      this.world.guard(() => this.world.model.checkAnswer(title, value.resolution))
    })
  }

  act(process) {
    const { chance } = this.world
    const { keeper, launch, turn } = process
    const { steers } = turn
    const say = (words, endsItem) => {
      const text = `${turn.inputId} ${words} `
      turn.said += text
      launch.emit({ type: "text", kind: "assistant_message", text })
      if (endsItem) launch.emit({ type: "text.end" })
    }
    const spend = () => {
      const { accepted } = this.world.model.inputs.get(turn.inputId)
      turn.usageCount += 1
      launch.emit({ type: "usage", usage: { input_tokens: accepted.sequence }, cumulative: false })
    }
    const advanceSteer = (progress) => () => {
      const { inputId, text } = progress === "taken" ? steers[0] : steers.shift()
      if (progress !== "taken") this.#read(keeper, inputId, text)
      launch.emit({ type: "steer", inputId, progress })
    }
    const die = () => {
      process.hasDied = true
      turn.outcome = "run.failed"
      Deferred.unsafeDone(process.gone, Effect.succeed(runFailure("agent_exited", "It died.")))
    }
    chance.weighted([
      [5, () => say(chance.below(100), chance.happens(0.3))],
      [this.world.isDiskFull ? 1 : 0, () => say(TOO_MUCH_FOR_THE_RESERVE, true)],
      [2, () => this.#ask(process)],
      [1, spend],
      [steers.length && 3, advanceSteer("taken")],
      [steers.length && 3, advanceSteer("read")],
      [steers.length && 0.5, advanceSteer("handled")],
      [2, () => this.finish(process)],
      [turn.isCancelled ? 6 : 0, () => this.finish(process, Effect.succeed("cancelled"))],
      [0.4, () => this.finish(process, runFailure("agent_error", "The model refused."))],
      [0.2, die],
    ])()
  }
}
