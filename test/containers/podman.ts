import { execFileSync } from "node:child_process"
import { copyFileSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"

const repository = join(import.meta.dirname, "../..")

/** Only busybox: the least that an image can be. */
export const BARE_IMAGE = "drover-bare"

/** No image can be pulled here, so the default one is empty, and the `tooled` engine lends it the machine's programs. */
const TOOLED_IMAGE = "drover-agents"
const lentFolders = [
  "/usr",
  dirname(dirname(realpathSync(process.execPath))),
  join(repository, "node_modules"),
  join(repository, "test"),
]

const importImage = (engine: string, name: string, fill: (root: string) => void) => {
  const root = mkdtempSync(join(tmpdir(), "drover-image-"))
  for (const folder of ["etc", "home/user", "root", "tmp"]) mkdirSync(join(root, folder), { recursive: true })
  writeFileSync(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n")
  writeFileSync(join(root, "etc/group"), "root:x:0:\nuser:x:1000:\n")
  fill(root)
  execFileSync("chmod", ["755", root])
  execFileSync("chmod", ["1777", join(root, "tmp")])
  const input = execFileSync("tar", ["-C", root, "-c", "."], { maxBuffer: 2 ** 26 })
  const path = [join(repository, "test/agents/node_modules/.programs"), dirname(process.execPath), "/usr/bin", "/bin"]
  execFileSync(engine, ["import", `--change=ENV PATH=${path.join(":")}`, "-", name], { input, stdio: "pipe" })
  rmSync(root, { recursive: true })
}

const fillBare = (root: string) => {
  mkdirSync(join(root, "bin"))
  copyFileSync("/bin/busybox", join(root, "bin/busybox"))
  const applets = execFileSync("/bin/busybox", ["--list"], { encoding: "utf8" }).trim().split("\n")
  for (const name of applets.filter((applet) => applet !== "busybox")) symlinkSync("busybox", join(root, "bin", name))
}

const fillTooled = (root: string) => {
  for (const name of ["bin", "lib", "lib64", "sbin"]) symlinkSync(`usr/${name}`, join(root, name))
}

/** A Podman with storage of its own, and no network unless asked. `bare` and `tooled` are two commands for it. */
export const setUpPodman = () => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "podman-")))
  const wrapper = (name: string, folders: ReadonlyArray<string>) => {
    const volumes = JSON.stringify([...new Set(folders)].map((folder) => `${folder}:${folder}:ro`))
    const limits = 'default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]'
    const settings = `[containers]\n${limits}\nnetns = "none"\nvolumes = ${volumes}\n[engine]\nevents_logger = "none"\n`
    writeFileSync(join(root, `${name}.conf`), settings)
    const storage = `--root ${root}/storage --runroot ${root}/run --tmpdir ${root}/tmp --network-config-dir ${root}/net`
    const podman = `podman --runtime runc --cgroup-manager cgroupfs --storage-driver vfs ${storage}`
    const script = `#!/bin/sh\nPATH=/usr/sbin:/usr/bin:/sbin:/bin CONTAINERS_CONF=${root}/${name}.conf exec ${podman} "$@"\n`
    writeFileSync(join(root, name), script, { mode: 0o755 })
    return join(root, name)
  }
  const engines = { bare: wrapper("bare", []), tooled: wrapper("tooled", lentFolders) }
  importImage(engines.bare, BARE_IMAGE, fillBare)
  importImage(engines.bare, TOOLED_IMAGE, fillTooled)
  const remove = () => {
    execFileSync(engines.bare, ["rm", "--all", "--force", "--time=0"], { stdio: "pipe" })
    rmSync(root, { recursive: true, force: true })
  }
  return { engines, remove }
}

export default function setup(project: { provide: (key: string, value: object) => void }) {
  const { engines, remove } = setUpPodman()
  project.provide("engines", engines)
  return remove
}
