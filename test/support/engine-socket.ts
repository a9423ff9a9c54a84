import { once } from "node:events"
import { createServer } from "node:net"
import { join } from "node:path"
import { onTestFinished } from "vitest"

/** Gives `hostDocker` a socket to mount, with no engine behind it. */
export const offerEngineSocket = async (home) => {
  const server = createServer()
  await once(server.listen(join(home.root, "engine.sock")), "listening")
  onTestFinished(() => server.close())
  home.env.DOCKER_HOST = `unix://${server.address()}`
}
