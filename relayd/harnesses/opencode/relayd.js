// relayd's plugin for OpenCode. `relayd setup` writes this file, and replaces any changes.
const HARNESS = "opencode"
const LIMIT = /rate.?limit|usage.?limit|quota|too many requests|credit balance/i
const ANSWERS_PROMPTS = __RELAYD_ANSWERS_PROMPTS__
// Only its private client can give a reason or answer a question, so other versions are left alone.
const KNOWN_VERSION = /^1\.19\./

__RELAYD_PLUGIN_HELPERS__
export const RelaydPlugin = async ({ client, directory }) => {
  let current // the session that was last prompted, never a subagent's
  let opening // the first session, for texts that come before it is prompted
  let prompted // its last message, which OpenCode stores only after our hooks have run
  let busy = false
  let continued = false // this turn was asked for by the Stop hook
  let failure // how the last turn failed, if it did
  let limited = false // it waits to try a limit again, which can take hours
  const dialogs = new Map() // by id, the controller that ends the hook beside each
  const calls = new Map() // by id, the tool calls that are running
  const parents = new Map()
  const hook = (event, more) => runHook(event, { session_id: current, cwd: directory, ...more })

  async function data(request) {
    const response = await request
    if (response.error) throw new Error(response.error.data?.message ?? "the request failed")
    return response.data
  }

  async function rootOf(id) {
    if (!parents.has(id)) {
      const session = await client.session.get({ path: { id } })
      parents.set(id, session.data?.parentID)
    }
    return parents.get(id) ? rootOf(parents.get(id)) : id
  }

  // With the agent and model of the last prompt, or mail would turn Plan into Build.
  async function prompt(id, text, flags = {}) {
    const messages = await data(client.session.messages({ path: { id }, query: { limit: 200 } }))
    const stored = messages.findLast(({ info }) => info.role === "user")?.info
    const { agent, model } = (prompted?.sessionID === id ? prompted : stored) ?? {}
    const body = { agent: flags.agent || agent, model, parts: [{ type: "text", text }] }
    const [providerID, ...name] = flags.model?.split("/") ?? []
    if (name.length) body.model = { providerID, modelID: name.join("/") }
    await data(client.session.promptAsync({ path: { id }, body }))
  }

  async function firstSession({ session, latest }) {
    if (session && (await client.session.get({ path: { id: session } })).data) return session
    const earlier = latest ? (await data(client.session.list())).filter((s) => !s.parentID) : []
    if (earlier.length) return earlier.sort((a, b) => b.time.updated - a.time.updated)[0].id
    return (await data(client.session.create({ body: {} }))).id
  }

  // The screen is turned to the session, or its dialogs could not be answered.
  async function deliver(request) {
    const flags = current ? {} : request
    const sessionID = current ?? (await (opening ??= firstSession(request)))
    await client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID } } })
    await prompt(sessionID, request.text, flags)
  }

  function forgetOpening(error) {
    opening = undefined
    throw error
  }

  async function answer(request) {
    if (request.op === "deliver") await deliver(request).catch(forgetOpening)
    return { presence: dialogs.size ? "waiting" : limited ? "limited" : busy ? "thinking" : "idle" }
  }

  async function statusChanged({ type, message }) {
    busy = type !== "idle"
    limited = type === "retry" && LIMIT.test(message)
    if (type === "busy") failure = undefined
    if (limited) await hook("StopFailure", { limit: message })
  }

  function turnFailed({ name, data } = {}) {
    const isLimit = data?.statusCode === 429 || LIMIT.test(data?.message)
    failure = isLimit ? { limit: data.message ?? name } : {}
  }

  async function awaitAnswer(kind, asked, signal) {
    const { version } = await data(client._client.get({ url: "/global/health" }))
    if (!KNOWN_VERSION.test(version) || (await rootOf(asked.sessionID)) !== current) return
    const input = { ...asked, args: calls.get(asked.tool?.callID), session_id: current }
    const body = await runHook("Prompt", input, { signal })
    if (signal.aborted || !(body.reply || body.answers)) return
    await client._client.post({ url: `/${kind}/${asked.id}/reply`, body })
  }

  async function dialogOpened(kind, asked) {
    const closing = new AbortController()
    dialogs.set(asked.id, closing)
    if (ANSWERS_PROMPTS) awaitAnswer(kind, asked, closing.signal).catch(() => {})
    await hook("PermissionRequest", { tool_name: asked.permission ?? kind })
  }

  function dialogClosed(id) {
    dialogs.get(id)?.abort()
    dialogs.delete(id)
  }

  async function turnEnded() {
    for (const id of dialogs.keys()) dialogClosed(id)
    calls.clear()
    if (failure) return hook("StopFailure", failure)
    const said = await hook("Stop", { stop_hook_active: continued })
    continued = said.decision === "block"
    if (continued) await prompt(current, said.reason).catch(() => {})
  }

  listen(answer)
  const started = hook("SessionStart", { source: "startup" })

  return {
    async "chat.message"({ sessionID }, { message, parts }) {
      if ((await rootOf(sessionID)) !== sessionID) return
      prompted = message
      await started
      const said = []
      if (current !== sessionID) {
        const source = current ? "clear" : "startup"
        current = sessionID
        said.push(await hook("SessionStart", { source }))
      }
      const typed = parts.filter((part) => part.type === "text").map((part) => part.text)
      said.push(await hook("UserPromptSubmit", { prompt: typed.join("\n") }))
      const text = said.map(contextOf).filter(Boolean).join("\n")
      if (!text || !parts.length) return
      const id = `${parts.at(-1).id}r`
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },

    async "tool.execute.after"({ tool, args, sessionID, callID }, result) {
      calls.delete(callID)
      const isMcp = Array.isArray(result?.content)
      if (sessionID !== current || !(isMcp || typeof result?.output === "string")) return
      const text = contextOf(await hook("PostToolUse", { tool_name: tool, tool_input: args }))
      if (text && isMcp) result.content.push({ type: "text", text })
      else if (text) result.output += `\n\n${text}`
    },

    async "shell.env"({ sessionID }, { env }) {
      if (!sessionID) return
      env.RELAYD_OPENCODE_SESSION = sessionID
      env.RELAYD_OPENCODE_PARENT = await rootOf(sessionID)
    },

    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (ANSWERS_PROMPTS) calls.set(callID, args)
      // Nothing else in an MCP call says that a subagent makes it.
      if (tool.startsWith("relayd_") && (await rootOf(sessionID)) !== sessionID) args._subagent = true
    },

    async event({ event: { type, properties } }) {
      if (/^(permission|question)\.asked$/.test(type)) {
        await dialogOpened(type.split(".")[0], properties)
      } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
        dialogClosed(properties.requestID)
      } else if (type === "session.deleted" && properties.info.id === current) {
        current = opening = undefined
      } else if (current && properties?.sessionID === current) {
        if (type === "session.status") await statusChanged(properties.status)
        if (type === "session.error") turnFailed(properties.error)
        if (type === "session.idle") await turnEnded()
      }
    },
  }
}
