import { type ChildProcess, fork } from "node:child_process"
import { once } from "node:events"

// Calls from a parent to a child process, over Node's IPC channel. The channel closes however the parent ends, and the child ends with it.

/** A child may exit for idleness as a call arrives, or be killed, or find its files damaged. Calls are safe to repeat. */
const ATTEMPTS = 3

export type Methods = Record<string, (input: never, signal: AbortSignal) => Promise<unknown>>

type ToChild = { readonly id: number } & (
  | { readonly method: string; readonly input: unknown }
  | { readonly abort: true }
)
type CallResult = { readonly id: number } & ({ readonly result: unknown } | { readonly error: string })
type FromChild<Notice> = CallResult | { readonly notice: Notice }

interface Running {
  readonly process: ChildProcess
  /** Each hears an answer, or how the child ended. */
  readonly waiting: Map<number, (answer: CallResult | string) => void>
}

/** A program that is started by the first call, and again by the first call after it has ended. */
export class ChildService<Api extends Methods, Notice = never> {
  #running: Running | undefined
  #calls = 0
  #stops = 0

  constructor(
    private readonly program: () => string,
    private readonly invocation: object,
    private readonly onNotice?: (notice: Notice) => void,
  ) {}

  async call<Method extends keyof Api & string>(
    method: Method,
    input: Parameters<Api[Method]>[0],
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Api[Method]>>> {
    const stops = this.#stops
    for (let attempt = 1; ; attempt += 1) {
      const answer = await this.#send(method, input, signal)
      if (typeof answer === "string") {
        if (attempt === ATTEMPTS || stops !== this.#stops || signal?.aborted) throw new Error(`its process ${answer}`)
      } else if ("error" in answer) throw new Error(answer.error)
      else return answer.result as Awaited<ReturnType<Api[Method]>>
    }
  }

  /** Fails the calls that are under way, and resolves once the process is gone. */
  async stop(): Promise<void> {
    this.#stops += 1
    const child = this.#running?.process
    if (child?.kill("SIGKILL")) await once(child, "close")
  }

  #send(method: string, input: unknown, signal: AbortSignal | undefined): Promise<CallResult | string> {
    this.#running ??= this.#start()
    const { process: child, waiting } = this.#running
    const id = ++this.#calls
    // A message that cannot be sent means that the child is ending, which is heard of below.
    const send = (message: ToChild): void => void child.send?.(message, () => {})
    return new Promise((resolve) => {
      waiting.set(id, resolve)
      send({ id, method, input })
      signal?.addEventListener("abort", () => send({ id, abort: true }), { once: true })
    })
  }

  #start(): Running {
    const child = fork(this.program(), [JSON.stringify(this.invocation)], {
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    })
    const running: Running = { process: child, waiting: new Map() }
    const ended = (how: string): void => {
      if (this.#running === running) this.#running = undefined
      for (const resolve of running.waiting.values()) resolve(how)
    }
    child.on("message", (message: FromChild<Notice>) => {
      if ("notice" in message) return this.onNotice?.(message.notice)
      running.waiting.get(message.id)?.(message)
      running.waiting.delete(message.id)
    })
    child.on("error", ({ message }) => ended(`did not start (${message})`))
    child.on("close", (code, signal) => ended(`ended with ${signal ?? `code ${code}`}`))
    return running
  }
}

export const invocationOfThisProcess = <Invocation>(): Invocation => JSON.parse(process.argv[2] ?? "{}")

const tell = (message: FromChild<unknown>, then: () => void = () => {}): void => void process.send?.(message, then)

export const notifyParent = <Notice>(notice: Notice): void => tell({ notice })

export interface Conduct {
  /** The process exits after this long without a call. */
  readonly idleMs: number
  /** Gives the message for a failed call, after which the process exits. It may exit itself, to have the call repeated. */
  readonly explain: (cause: unknown) => string
}

/** Serves the parent's calls until it goes, or none comes for a while, or one fails. */
export const serveParent = (api: Methods, { idleMs, explain }: Conduct): void => {
  const underWay = new Map<number, AbortController>()
  const idle = setTimeout(() => underWay.size === 0 && process.exit(0), idleMs)
  process.on("disconnect", () => process.exit(0))
  process.on("message", async (message: ToChild) => {
    const { id } = message
    if ("abort" in message) return underWay.get(id)?.abort()
    const controller = new AbortController()
    underWay.set(id, controller)
    try {
      tell({ id, result: await api[message.method]?.(message.input as never, controller.signal) })
    } catch (cause) {
      tell({ id, error: explain(cause) }, () => process.exit(1))
    }
    underWay.delete(id)
    idle.refresh()
  })
}
