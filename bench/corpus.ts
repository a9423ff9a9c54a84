import "./globals.ts"
import { createHash } from "node:crypto"
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { searchFiles } from "../src/host/features/search/settings.ts"
import { homeAt } from "../src/host/os/home.ts"
import { feed } from "../src/projections/search/feed.ts"
import { openLogSource } from "../src/projections/search/log-source.ts"
import { SearchIndex } from "../src/projections/search/search-index.ts"
import { type Contents, type Plan, writeCorpus } from "./corpus-writer.ts"
import { wordAt } from "./prose.ts"
import { timed } from "./timing.ts"

export const FULL_SIZE_SESSIONS = 100_000
const MESSAGES_PER_SESSION = 100
const PROJECTS = 12
const COMMON_WORDS = 10

/** What decides the stored bytes. A change in any of these makes a new corpus. */
const FORMAT_SOURCES =
  /^(src\/(eventlog|projections|domain\/(decisions|events|values|session))|bench\/(corpus|prose)).*\.ts$/

export interface Corpus extends Plan, Contents {
  /** How long its search index took to build. */
  readonly indexMs: number
  /** The cached home, which no host may open. Give a host a `copyCorpus` of it. */
  readonly home: string
}

/** The most frequent words. The first is in most messages. */
export const commonWords: ReadonlyArray<string> = Array.from({ length: COMMON_WORDS }, (_, rank) => wordAt(rank))

/** Pairs of the most frequent words. For rare words and phrases, see a corpus's `needles`. */
export const commonPhrases: ReadonlyArray<string> = commonWords.slice(1).map((word) => `${wordAt(0)} ${word}`)

const formatHash = (): string => {
  const repository = join(import.meta.dirname, "..")
  const files = ["src", "bench"].flatMap((folder) =>
    readdirSync(join(repository, folder), { recursive: folder === "src" }).map((file) => `${folder}/${file}`),
  )
  const hash = createHash("sha256")
  for (const file of files.filter((file) => FORMAT_SOURCES.test(file)).sort())
    hash.update(readFileSync(join(repository, file)))
  return hash.digest("hex").slice(0, 12)
}

/** A home in use has its index. Without one, the indexer would be at work all through the benchmark. */
export const indexCorpus = (home: string): void => {
  const files = searchFiles(homeAt(home))
  mkdirSync(files.folder, { recursive: true, mode: 0o700 })
  const log = openLogSource(files.log)
  const index = SearchIndex.open(files.index, log)
  while (!feed(index, log.head()));
  index.db.close()
}

/** A home with this many sessions, of 100 messages on average. It is written once, and then found in the cache. */
export const corpus = async (
  sessions: number,
  seed: number,
  messages = sessions * MESSAGES_PER_SESSION,
): Promise<Corpus> => {
  const cache = join(realpathSync(tmpdir()), "drover-corpora")
  const folder = join(cache, `${sessions}-${messages}-${seed}-${formatHash()}`)
  const projects = Array.from({ length: PROJECTS }, (_, index) => join(cache, "projects", `project-${index}`))
  const plan: Plan = { sessions, messages, seed, projects }
  for (const project of projects) mkdirSync(project, { recursive: true })
  if (!existsSync(folder)) {
    console.error(`Writing a corpus of ${sessions} sessions and ${messages} messages to ${folder}`)
    const draft = mkdtempSync(`${folder}.draft-`)
    try {
      const contents = await writeCorpus(join(draft, "home"), plan)
      const indexMs = await timed(() => indexCorpus(join(draft, "home")))
      writeFileSync(join(draft, "contents.json"), JSON.stringify({ ...contents, indexMs }))
      if (!existsSync(folder)) renameSync(draft, folder)
    } finally {
      rmSync(draft, { recursive: true, force: true })
    }
  }
  const contents: Omit<Corpus, keyof Plan | "home"> = JSON.parse(readFileSync(join(folder, "contents.json"), "utf8"))
  return { ...plan, ...contents, home: join(folder, "home") }
}

export const copyCorpus = ({ home }: Corpus, destination: string): void =>
  cpSync(home, destination, { recursive: true })
