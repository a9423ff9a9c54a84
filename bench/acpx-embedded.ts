import { randomUUID } from "node:crypto"

// A program that embeds acpx's runtime, which is its fastest path, and takes turns for its parent.

export interface TurnRequest {
  readonly sessionKey: string
  readonly text: string
}

export interface TurnReply extends TurnRequest {
  readonly status: string
  /** From the prompt to the last text. The turn itself ends later, after acpx has slept for a second. */
  readonly lastTextMs: number
}

interface Runtime {
  ensureSession(input: object): Promise<object>
  startTurn(input: object): {
    readonly events: AsyncIterable<{ readonly type: string; readonly text: string }>
    readonly result: Promise<{ readonly status: string }>
  }
}

const runtime = import(String(process.argv[2])).then(
  (acpx): Runtime =>
    acpx.createAcpRuntime({
      cwd: process.cwd(),
      sessionStore: acpx.createRuntimeStore({ stateDir: `${process.env.HOME}/.acpx` }),
      agentRegistry: acpx.createAgentRegistry({ overrides: { echo: "echo-agent" } }),
      permissionMode: "deny-all",
    }),
)
const handles = new Map<string, object>()

process.on("message", async ({ sessionKey, text }: TurnRequest) => {
  const acpx = await runtime
  const handle =
    handles.get(sessionKey) ?? (await acpx.ensureSession({ sessionKey, agent: "echo", mode: "persistent" }))
  handles.set(sessionKey, handle)
  const start = performance.now()
  const turn = acpx.startTurn({ handle, text, mode: "prompt", requestId: randomUUID() })
  let reply = ""
  let lastTextMs = Number.NaN
  for await (const event of turn.events) {
    if (event.type !== "text_delta") continue
    reply += event.text
    lastTextMs = performance.now() - start
  }
  const { status } = await turn.result
  process.send?.({ sessionKey, text: reply, status, lastTextMs } satisfies TurnReply)
})
