import { join } from "node:path"
import { build } from "esbuild"

export const repository = join(import.meta.dirname, "../..")

const folder = join(repository, "node_modules/.cache/test-programs")

/** Where a program of test/programs is once it has been built. */
export const program = (name) => join(folder, `${name}.mjs`)

export default async function setup() {
  await build({
    entryPoints: [join(repository, "test/programs/*.ts")],
    outdir: folder,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
  })
}
