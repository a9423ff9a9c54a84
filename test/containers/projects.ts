const conformance = ["turns", "permissions", "steering"].map((name) => `test/agents/${name}.test.ts`)

/** CONTAINED_AGENTS=claude,codex,opencode,pi takes all four through the suite, which is slow. */
const containedAgents = (process.env.CONTAINED_AGENTS ?? "claude").split(",")

const project = (name, test) => ({
  extends: true,
  test: { name, globalSetup: "test/containers/podman.ts", testTimeout: 180_000, ...test },
})

/** The runtimes' own tests, and the runners' conformance suite once in each contained runtime. */
export const containerProjects = [
  project("containers", { include: ["test/containers/*.test.ts"] }),
  ...["docker", "e2b"].map((containment) =>
    project(`containers-${containment}`, {
      include: conformance,
      setupFiles: "test/containers/contain-agents.ts",
      provide: { containment, containedAgents },
    }),
  ),
]
