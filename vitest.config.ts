import { defineConfig } from "vitest/config"
import manifest from "./package.json" with { type: "json" }
import { containerProjects } from "./test/containers/projects.ts"

export default defineConfig({
  define: {
    DROVER_VERSION: JSON.stringify(manifest.version),
    DROVER_PROTOCOL_REVISION: manifest.drover.protocolRevision,
  },
  test: {
    globalSetup: "test/support/build-programs.ts",
    // Most tests wait for processes rather than compute, so more files than cores run at once.
    maxWorkers: 4,
    testTimeout: 90_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: {
          name: "quick",
          // Loading Effect anew for each file would take longer than most files' tests.
          isolate: false,
          unstubEnvs: true,
          include: ["test/**/*.test.ts"],
          exclude: ["test/agents/**", "test/containers/**", "test/install/**"],
        },
      },
      { extends: true, test: { name: "install", include: ["test/install/*.test.ts"], testTimeout: 900_000 } },
      { extends: true, test: { name: "agents", include: ["test/agents/*.test.ts"], testTimeout: 180_000 } },
      ...containerProjects,
    ],
  },
})
