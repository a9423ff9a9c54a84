import { chmodSync, cpSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { TestHome } from "../support/home.ts"

export const fixtures = join(import.meta.dirname, "fixtures")

/** A copy of a frozen home. The folders that its sessions worked in are long gone. */
export class ThawedHome extends TestHome {
  constructor(release, options = {}) {
    super(options)
    cpSync(join(fixtures, release, "home"), this.path, { recursive: true })
    chmodSync(this.path, 0o700)
  }

  /** Every line of the answer to a request. */
  async answer(request) {
    return JSON.parse(`[${(await text(await this.request(...request))).trim().split("\n")}]`)
  }
}
