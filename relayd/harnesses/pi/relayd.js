// This is relayd's extension for Pi. `relayd setup` writes the file, and replaces any changes.
const HARNESS = "pi"
const APPROVED = __RELAYD_MAIL_TOOLS__
const TOOL_PREFIX = "mcp__relayd__"
const DAY_S = 86_400
const LIMIT = /\b429\b|rate.?limit|usage.?limit|quota|too many requests/i
// Pi loads this file anew for each session, so this is how one knows of another in its process.
const HAS_SESSION = Symbol.for("relayd.has-session")

__RELAYD_PLUGIN_HELPERS__
export default function (pi) {
  let subagent = true // A session that an extension makes may never be told that it started.
  let dialog = false
  let lastTool // An extension's dialog does not say which call it is about.
  let briefing // It waits for the first prompt.
  let failure // These are the words of the error that ended the last run.

  // A server named relayd in the user's mcp.json takes the place of this one.
  const [command, ...args] = [...COMMAND, ...__RELAYD_MCP_ARGUMENTS__]
  pi.registerMcpServer("relayd", {
    command,
    args,
    env: { RELAYD_HOME: HOME.replaceAll("$", () => "$$") }, // Pi expands variables here.
    exposure: "direct",
    timeout: DAY_S, // `wait` blocks.
  })

  async function hook(event, { sessionManager, cwd, mode }, more) {
    if (subagent) return {}
    const session_id = sessionManager.getSessionId()
    const transcript_path = sessionManager.getSessionFile()
    return runHook(event, { session_id, transcript_path, cwd, headless: mode !== "tui", ...more })
  }

  // Pi expands no command or template in such a message, and leaves its editor alone.
  const prompt = (text) => pi.sendUserMessage(text, { deliverAs: "followUp" })

  function answer({ op, text }, ctx) {
    if (op === "deliver" && dialog) return { held: "a dialog is open" }
    if (op === "deliver") prompt(text)
    return { presence: dialog ? "waiting" : ctx.isIdle() ? "idle" : "thinking" }
  }

  pi.on("session_start", async ({ reason }, ctx) => {
    subagent = HAS_SESSION in globalThis
    if (subagent) return
    globalThis[HAS_SESSION] = true
    process.env.RELAYD_PI_SESSION = ctx.sessionManager.getSessionId()
    if (ctx.hasUI) listen((request) => answer(request, ctx))
    const source = { new: "clear", fork: "clear", resume: "resume" }[reason] ?? "startup"
    const said = await hook("SessionStart", ctx, { source })
    briefing = contextOf(said)
    if (said.systemMessage) ctx.ui.notify(said.systemMessage, "warning")
  })

  pi.on("session_shutdown", () => {
    if (subagent) return
    delete globalThis[HAS_SESSION]
    listener?.close()
  })

  pi.on("before_agent_start", async (event, ctx) => {
    const said = await hook("UserPromptSubmit", ctx, { prompt: event.prompt })
    const content = [briefing, contextOf(said)].filter(Boolean).join("\n")
    briefing = undefined
    if (content) return { message: { customType: "relayd", content, display: false } }
  })

  // Pi itself asks about no tool, so this asks about those that setup has not approved.
  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    lastTool = toolName
    if (!toolName.startsWith(TOOL_PREFIX)) return
    if (subagent) input._subagent = true
    const tool = toolName.slice(TOOL_PREFIX.length)
    if (APPROVED.includes(tool)) return
    if (await ctx.ui.confirm(`Allow relayd's ${tool} tool?`, JSON.stringify(input))) return
    return { block: true, reason: `The user has not allowed relayd's ${tool} tool.` }
  })

  pi.on("tool_result", async (result, ctx) => {
    const { content, structuredContent, parentToolCallId, toolName, input, isError } = result
    lastTool = undefined
    if (parentToolCallId) return // A script gets this result, and the model may never see it.
    const call = isError ? {} : { tool_name: toolName, tool_input: input }
    const text = contextOf(await hook("PostToolUse", ctx, call))
    if (text) return { content: [...content, { type: "text", text }], structuredContent }
  })

  pi.on("ui_prompt_start", async (_, ctx) => {
    dialog = true
    if (!ctx.isIdle()) await hook("PermissionRequest", ctx, { tool_name: lastTool })
  })

  pi.on("ui_prompt_end", () => {
    dialog = false
  })

  pi.on("agent_end", ({ messages }) => {
    const last = messages.findLast(({ role }) => role === "assistant")
    failure = last?.stopReason === "error" ? last.errorMessage || "an error" : undefined
  })

  // This comes after Pi's own retries and queued messages.
  pi.on("agent_settled", async ({ aborted }, ctx) => {
    if (failure && !aborted) {
      await hook("StopFailure", ctx, { limit: LIMIT.test(failure) ? failure : undefined })
    } else {
      const said = await hook("Stop", ctx)
      if (said.decision === "block") prompt(said.reason)
    }
  })
}
