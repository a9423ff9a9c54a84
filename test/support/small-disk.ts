import { closeSync, openSync, rmSync, statfsSync, statSync, truncateSync, writeSync } from "node:fs"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { TestHome } from "./home.ts"
import { Running } from "./processes.ts"

/**
 * A home on a small tmpfs. It is mounted in a namespace of its own, which needs no root, and each command enters that.
 * The test itself reaches the files through /proc.
 */
export class SmallDiskHome extends TestHome {
  static async of(megabytes) {
    const home = new SmallDiskHome({ name: "disk/home", cleanUp: () => {} })
    const disk = home.folder("disk")
    const mount = `mount -t tmpfs -o size=${megabytes}m tmpfs "$0" && echo mounted && exec cat`
    home.holder = new Running("unshare", ["-rm", "sh", "-c", mount, disk], {})
    onTestFinished(async () => {
      await home.dispose()
      await home.holder.kill()
    })
    await home.holder.until(({ stdout }) => stdout.includes("mounted"))
    home.disk = `/proc/${home.holder.child.pid}/root${disk}`
    home.path = join(home.disk, "home")
    return home
  }

  commandLine(args, cwd) {
    const entering = ["--target", this.holder.child.pid, "--user", "--mount", "--preserve-credentials"]
    return ["nsenter", [...entering.map(String), "env", "--chdir", cwd, process.execPath, ...args]]
  }

  get freeBytes() {
    const { bavail, bsize } = statfsSync(this.disk)
    return bavail * bsize
  }

  /** Takes all the room but so many bytes. */
  fill(leftBytes = 0) {
    const filler = join(this.disk, "filler")
    const descriptor = openSync(filler, "a")
    try {
      while (true) writeSync(descriptor, Buffer.alloc(1 << 20))
    } catch ({ code }) {
      if (code !== "ENOSPC") throw new Error(code)
    }
    closeSync(descriptor)
    if (leftBytes > 0) truncateSync(filler, statSync(filler).size - leftBytes)
  }

  makeRoom() {
    rmSync(join(this.disk, "filler"))
  }
}
