import { createHash } from "node:crypto"
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { type BuildOptions, build } from "esbuild"
import manifest from "./package.json" with { type: "json" }

// The options let a test build an older or a newer Drover beside this one.
const { values } = parseArgs({
  options: {
    out: { type: "string", default: "dist" },
    version: { type: "string", default: manifest.version },
    protocol: { type: "string", default: String(manifest.drover.protocolRevision) },
  },
})

const common: BuildOptions = {
  bundle: true,
  platform: "node",
  format: "cjs",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  // A script that is run from the code cache cannot use `import()`.
  supported: { "dynamic-import": false },
  legalComments: "none",
  metafile: true,
  external: ["better-sqlite3", "e2b", "tar"],
  logLevel: "warning",
}

/** Each program is a bundle of its own, so that the CLI never loads the host's code, and a launcher that runs it. */
const programs = [
  { launcher: "drover.cjs", bundle: "cli.bundle.js", entry: "src/cli/main.ts" },
  { launcher: "drover-mcp.cjs", bundle: "mcp.bundle.js", entry: "src/cli/mcp/main.ts" },
  { launcher: "drover-host.cjs", bundle: "host.bundle.js", entry: "src/host/main.ts" },
  { launcher: "drover-keeper.cjs", bundle: "keeper.bundle.js", entry: "src/host/keeper/main.ts" },
  { launcher: "drover-indexer.cjs", bundle: "indexer.bundle.js", entry: "src/host/features/search/indexer-main.ts" },
]

rmSync(values.out, { recursive: true, force: true })

// The declarations are read here too, and they expect what the bundles are given.
Object.assign(globalThis, { DROVER_VERSION: values.version, DROVER_PROTOCOL_REVISION: Number(values.protocol) })
const { methodTraits } = await import("./src/cli/client/library/traits.ts")
const { buildTypes } = await import("./build-types.ts")

const define = {
  DROVER_VERSION: JSON.stringify(values.version),
  DROVER_PROTOCOL_REVISION: values.protocol,
  DROVER_GUIDE: JSON.stringify(readFileSync("docs/guide.md", "utf8")),
}
const built = await Promise.all(
  programs.map(({ entry, bundle }) =>
    build({ ...common, define, entryPoints: [entry], outfile: join(values.out, bundle) }),
  ),
)

// The purger is a thread of the host, too small and too rare to need a code cache.
await build({
  ...common,
  define,
  entryPoints: ["src/eventlog/purger-main.ts"],
  outfile: join(values.out, "drover-purger.cjs"),
})

// What programs import. A bundler takes the view for a browser, so it is built for no platform in particular.
const library: BuildOptions = { ...common, define, format: "esm", supported: {}, minifyWhitespace: false }
const [client] = await Promise.all([
  build({
    ...library,
    // Only here, since esbuild adds a call to each lazy module of a bundle that has a list defined.
    define: { ...define, DROVER_METHODS: JSON.stringify(methodTraits) },
    entryPoints: ["src/cli/client/main.ts"],
    outfile: join(values.out, "client.mjs"),
  }),
  build({
    ...library,
    platform: "neutral",
    entryPoints: ["src/domain/view/index.ts"],
    outfile: join(values.out, "view.mjs"),
  }),
  buildTypes(join(values.out, "types")),
])

// The embedder is a module, as ONNX Runtime needs. Of that package's 145 MB it takes one file, so users do not install the rest.
const embedder = await build({
  ...common,
  format: "esm",
  supported: {},
  entryPoints: ["src/host/features/search/embedder-main.ts"],
  outfile: join(values.out, "drover-embedder.mjs"),
})
const wasm = createRequire(import.meta.url).resolve("onnxruntime-web/ort-wasm-simd-threaded.wasm")
copyFileSync(wasm, join(values.out, "onnxruntime.wasm"))

const hash = createHash("sha256")
for (const { bundle } of programs) hash.update(readFileSync(join(values.out, bundle)))
const buildId = hash.digest("hex").slice(0, 12)

for (const { launcher, bundle } of programs) {
  const outfile = join(values.out, launcher)
  await build({
    ...common,
    entryPoints: ["src/cli/launcher.ts"],
    outfile,
    // Without the `--`, Node would take Drover's `--env-file` for its own. The second line is both shell and JavaScript.
    banner: { js: '#!/bin/sh\n":" //; exec node -- "$0" "$@"' },
    define: {
      ...define,
      launcherModule: "module",
      DROVER_BUNDLE: JSON.stringify(bundle),
      DROVER_BUILD_ID: JSON.stringify(buildId),
    },
  })
  chmodSync(outfile, 0o755)
}

// The libraries are inside the bundles, so their licences travel with them.
const inputs = [...built, client, embedder].flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}))
const libraries = new Set(inputs.flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []))
const notices = [...libraries].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"))
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file))
  return `${name} ${version} (${license})\n\n${texts.map((file) => readFileSync(join(folder, file), "utf8")).join("\n")}`
})
writeFileSync(join(values.out, "THIRD-PARTY-LICENSES.txt"), notices.join(`\n${"-".repeat(80)}\n`))
