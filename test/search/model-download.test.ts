import { createHash } from "node:crypto"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, onTestFinished, test, vi } from "vitest"
import { downloadModel } from "../../src/host/features/search/model-download.ts"
import { findModel } from "../../src/host/features/search/model-files.ts"

test("a mirror's token goes with every request, and ~ in HF_HOME is the user's home", async () => {
  const oid = createHash("sha1").update("blob 2\0{}").digest("hex")
  const listing = ["tokenizer.json", "tokenizer_config.json", "model.onnx"].map((path) => ({ path, size: 2, oid }))
  const tokens = new Set()
  const server = createServer(({ url, headers }, response) => {
    tokens.add(headers.authorization)
    response.end(url.includes("/resolve/") ? "{}" : JSON.stringify(url.includes("/tree/") ? listing : { sha: "cd" }))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const HOME = mkdtempSync(join(tmpdir(), "drover-"))
  onTestFinished(() => {
    vi.unstubAllEnvs()
    server.close().closeAllConnections()
    rmSync(HOME, { recursive: true })
  })
  const HF_ENDPOINT = `http://127.0.0.1:${server.address().port}`
  for (const name of ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE"]) vi.stubEnv(name, "")
  for (const pair of Object.entries({ HOME, HF_ENDPOINT, HF_HOME: "~/hf", HF_TOKEN: "dummy" })) vi.stubEnv(...pair)

  await downloadModel("some/model", () => {})
  expect([...tokens]).toEqual(["Bearer dummy"])
  expect(findModel("some/model").folder).toBe(join(HOME, "hf/hub/models--some--model/snapshots/cd"))
})
