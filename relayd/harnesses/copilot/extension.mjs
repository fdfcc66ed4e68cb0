// relayd's extension for Copilot CLI. `relayd setup` writes this file, and replaces any changes.
import { joinSession } from "@github/copilot-sdk/extension"

const HARNESS = "copilot"
__RELAYD_PLUGIN_HELPERS__

const session = await joinSession({})
let busy = false

session.on(({ type, agentId }) => {
  if (agentId) return
  if (type === "user.message" || type === "assistant.turn_start") busy = true
  if (type === "session.idle") busy = false
})

// Copilot CLI is this process's parent, and starts it again for each new conversation.
listen(async ({ op, text }) => {
  // Only the hooks know whether a running turn waits at a dialog.
  if (busy) return { held: "its turn is still running" }
  if (op === "deliver") await session.send({ prompt: text })
  return { presence: "idle" }
}, process.ppid)
