import manifest from "../package.json" with { type: "json" }

// The build sets these for the bundles. Import this file before any source that is run without it.
Object.assign(globalThis, {
  DROVER_VERSION: manifest.version,
  DROVER_PROTOCOL_REVISION: manifest.drover.protocolRevision,
})
