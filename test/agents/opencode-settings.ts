/** They keep OpenCode off the network. */
export const opencodeVariables = {
  OPENCODE_DISABLE_AUTOUPDATE: "1",
  OPENCODE_DISABLE_CLAUDE_CODE: "1",
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
  OPENCODE_DISABLE_MODELS_FETCH: "1",
  // It tries to install its plugin package at each start.
  npm_config_offline: "true",
}

/** An opencode.json whose only provider is the scripted model at `url`. The first of `models` is the default. */
export const opencodeConfig = (url: string, models: Readonly<Record<string, object>>): object => {
  const model = `mock/${Object.keys(models)[0]}`
  return {
    $schema: "https://opencode.ai/config.json",
    model,
    small_model: model,
    enabled_providers: ["mock"],
    share: "disabled",
    lsp: false,
    formatter: false,
    snapshot: false,
    provider: {
      mock: {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${url}/v1`, apiKey: "dummy" },
        models,
      },
    },
  }
}
