// relayd's plugin for OpenCode. `relayd setup` writes this file, and replaces any changes.
import { execFile } from "node:child_process"
import { mkdirSync, rmSync } from "node:fs"
import { createServer } from "node:net"

const COMMAND = __RELAYD_COMMAND__
const HOME = __RELAYD_HOME__

let listener // one for the process, though OpenCode may load the plugin again

function listen(answer) {
  const folder = `${HOME}/opencode`
  const path = `${folder}/${process.pid}`
  listener?.close()
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  rmSync(path, { force: true })
  listener = createServer((peer) => {
    let line = ""
    peer.setEncoding("utf8").on("error", () => {})
    peer.on("data", async (more) => {
      line += more
      if (!line.endsWith("\n")) return
      const reply = await answer(line).catch((error) => ({ error: `OpenCode: ${error.message}` }))
      peer.end(`${JSON.stringify(reply)}\n`)
    })
  })
  listener.on("error", () => {}).listen(path).unref()
}

// Never rejects: a fault in relayd must not break the agent.
function runHook(event, input) {
  const [program, ...rest] = [...COMMAND, "hook", "opencode", event]
  const options = { env: { ...process.env, RELAYD_HOME: HOME }, timeout: 10_000 }
  return new Promise((resolve) => {
    const child = execFile(program, rest, options, (_, output) => resolve(output))
    child.stdin.on("error", () => {}).end(JSON.stringify({ hook_event_name: event, ...input }))
  })
    .then(JSON.parse)
    .catch(() => ({}))
}

const contextOf = (said) => said.hookSpecificOutput?.additionalContext

export const RelaydPlugin = async ({ client, directory }) => {
  let current // the session that was last prompted, never a subagent's
  let busy = false
  let continued = false // this turn was asked for by the Stop hook
  const dialogs = new Set()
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
  async function prompt(id, text) {
    const messages = await data(client.session.messages({ path: { id }, query: { limit: 200 } }))
    const { agent, model } = messages.findLast(({ info }) => info.role === "user")?.info ?? {}
    const body = { agent, model, parts: [{ type: "text", text }] }
    await data(client.session.promptAsync({ path: { id }, body }))
  }

  async function firstSession({ session, latest }) {
    if (session && (await client.session.get({ path: { id: session } })).data) return session
    const earlier = latest ? (await data(client.session.list())).filter((s) => !s.parentID) : []
    if (earlier.length) return earlier.sort((a, b) => b.time.updated - a.time.updated)[0].id
    const { id } = await data(client.session.create({ body: {} }))
    await client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: id } } })
    return id
  }

  async function answer(line) {
    const request = JSON.parse(line)
    if (request.op === "deliver") await prompt(current ?? (await firstSession(request)), request.text)
    return { presence: dialogs.size ? "waiting" : busy ? "thinking" : "idle" }
  }

  async function turnEnded() {
    dialogs.clear()
    const said = await hook("Stop", { stop_hook_active: continued })
    continued = said.decision === "block"
    if (continued) await prompt(current, said.reason).catch(() => {})
  }

  try {
    listen(answer)
  } catch {} // status then says that the plugin does not answer
  const started = hook("SessionStart", { source: "startup" })

  return {
    async "chat.message"({ sessionID }, { message, parts }) {
      if ((await rootOf(sessionID)) !== sessionID) return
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

    async "tool.execute.after"({ sessionID }, result) {
      // An MCP tool's result has another shape; the notice waits for the next boundary.
      if (sessionID !== current || typeof result?.output !== "string") return
      const text = contextOf(await hook("PostToolUse"))
      if (text) result.output += `\n\n${text}`
    },

    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.RELAYD_OPENCODE_SESSION = await rootOf(sessionID)
    },

    async event({ event: { type, properties } }) {
      if (/^(permission|question)\.asked$/.test(type)) {
        dialogs.add(properties.id)
        await hook("PermissionRequest")
      } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
        dialogs.delete(properties.requestID)
      } else if (type === "session.deleted" && properties.info.id === current) {
        current = undefined
      } else if (current && properties?.sessionID === current) {
        if (type === "session.status") busy = properties.status.type !== "idle"
        if (type === "session.idle") await turnEnded()
      }
    },
  }
}
