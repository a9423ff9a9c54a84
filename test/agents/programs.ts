import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { opencodeConfig, opencodeVariables } from "./opencode-settings.ts"

/** Holds `claude`, `codex`, `opencode` and `pi` once install.ts has run. */
export const programsFolder = join(import.meta.dirname, "node_modules/.programs")

const call = (name, input, namespace = undefined) => ({ call: { name, input, namespace } })
const choices = (labels) => labels.map((label) => ({ label, description: label }))
const prices = { input: 3, output: 15 }

const claude = {
  otherModel: "claude-opus-4-6",
  history: ".claude/projects",
  settings: (url) => ({
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
      CLAUDE_CODE_MAX_RETRIES: "0",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
      DISABLE_TELEMETRY: "1",
    },
    files: { ".claude/settings.json": { model: "sonnet" } },
  }),
  tools: {
    write: (path, content) => call("Write", { file_path: path, content }),
    run: (command) => call("Bash", { command }),
    ask: (question, labels) =>
      call("AskUserQuestion", {
        questions: [{ question, header: "Choice", multiSelect: false, options: choices(labels) }],
      }),
    mcp: (server, tool, input) => call(`mcp__${server}__${tool}`, input),
    delegate: (prompt, background = false) =>
      call("Agent", { description: "A part", prompt, subagent_type: "general-purpose", run_in_background: background }),
  },
}

const codex = {
  otherModel: "other-model",
  history: ".codex/sessions",
  settings: (url) => ({
    env: { MOCK_KEY: "dummy" },
    files: {
      ".codex/config.toml": `model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
# Its sandbox puts empty folders, such as .git, into each writable root while a command runs.
[sandbox_workspace_write]
exclude_slash_tmp = true
[analytics]
enabled = false
[feedback]
enabled = false
[features]
plugins = false
remote_plugin = false
apps = false
api_key_model_discovery = false
daemon_auto_start = false
daemon_updates = false
unbounded_connection_retries = false
`,
    },
  }),
  tools: {
    write: (path, content) =>
      call("exec_command", {
        cmd: `apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: ${path}\n+${content.trimEnd()}\n*** End Patch\nEOF`,
      }),
    run: (cmd) => call("exec_command", { cmd, yield_time_ms: 30_000 }),
    ask: (question, labels) =>
      call(
        "request_user_input",
        { questions: [{ id: "q", header: "Choice", question, options: choices(labels) }] },
        "message_user",
      ),
    mcp: (server, tool, input) => call(tool, input, `mcp__${server}`),
    delegate: (message) => call("spawn_agent", { message }, "multi_agent_v1"),
  },
}

const opencodeModel = {
  tool_call: true,
  reasoning: true,
  cost: prices,
  limit: { context: 200_000, output: 8000 },
  modalities: { input: ["text", "image"], output: ["text"] },
  variants: { low: { reasoningEffort: "low" }, high: { reasoningEffort: "high" } },
}

const opencode = {
  otherModel: "mock/other-model",
  history: ".local/share/opencode",
  settings: (url) => ({
    env: opencodeVariables,
    files: {
      ".config/opencode/opencode.json": opencodeConfig(url, {
        "mock-model": opencodeModel,
        "other-model": opencodeModel,
      }),
    },
  }),
  tools: {
    write: (filePath, content) => call("write", { filePath, content }),
    run: (command) => call("bash", { command, description: "A command" }),
    ask: (question, labels) =>
      call("question", { questions: [{ question, header: "Choice", options: choices(labels) }] }),
    mcp: (server, tool, input) => call(`${server}_${tool}`, input),
    delegate: (prompt, background = undefined) =>
      call("task", { description: "A part", prompt, subagent_type: "general", background }),
  },
}

const piModel = (id) => ({
  id,
  reasoning: true,
  input: ["text", "image"],
  contextWindow: 200_000,
  cost: { ...prices, cacheRead: 0, cacheWrite: 0 },
})

const pi = {
  otherModel: "mock/other-model",
  history: ".pi/agent/sessions",
  settings: (url) => ({
    env: { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" },
    files: {
      ".pi/agent/settings.json": { defaultProvider: "mock", defaultModel: "mock-model" },
      ".pi/agent/models.json": {
        providers: {
          mock: {
            baseUrl: `${url}/v1`,
            api: "openai-completions",
            apiKey: "dummy",
            models: [piModel("mock-model"), piModel("other-model")],
          },
        },
      },
    },
  }),
  tools: {
    write: (path, content) => call("write", { path, content }),
    run: (command) => call("bash", { command }),
    ask: (question, options) => call("ask_user", { question, options }),
    mcp: (server, tool, input) => call(`mcp__${server}__${tool}`, input),
  },
}

/**
 * For each agent: the `settings` that point it at a scripted model and keep it off the network, the steps that call
 * its `tools`, a second model's name, and the folder of the user's home that holds its `history`.
 */
export const programs = { claude, codex, opencode, pi }

/** Writes an agent's settings into a scratch home, and gives the whole environment to run it with. */
export const setUpProgram = (agent, userHome, modelUrl) => {
  const { env, files } = programs[agent].settings(modelUrl)
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(userHome, name)), { recursive: true })
    writeFileSync(join(userHome, name), typeof content === "string" ? content : JSON.stringify(content))
  }
  const TMPDIR = join(userHome, "tmp")
  mkdirSync(TMPDIR, { recursive: true })
  return { ...env, HOME: userHome, TMPDIR, PATH: `${programsFolder}:${dirname(process.execPath)}:/usr/bin:/bin` }
}
