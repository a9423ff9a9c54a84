export interface Program {
  readonly title: string
  readonly program: string
  /** The release that the runner is tested with. What an agent does unasked changes between releases. */
  readonly oldestVersion: string
  readonly install: string
  readonly signIn: string
}

export const programs = {
  claude: {
    title: "Claude Code",
    program: "claude",
    oldestVersion: "2.1.358",
    install: "npm install -g @anthropic-ai/claude-code",
    signIn: "claude auth login",
  },
  codex: {
    title: "Codex",
    program: "codex",
    oldestVersion: "0.177.4",
    install: "npm install -g @openai/codex",
    signIn: "codex login",
  },
  opencode: {
    title: "OpenCode",
    program: "opencode",
    oldestVersion: "1.19.5",
    install: "npm install -g opencode-ai",
    signIn: "opencode auth login",
  },
  pi: {
    title: "Pi",
    program: "pi",
    oldestVersion: "1.11.0",
    install: "npm install -g @earendil-works/pi-coding-agent (with Node 22.19 or later)",
    signIn: "pi auth login PROVIDER",
  },
} as const satisfies Record<string, Program>
