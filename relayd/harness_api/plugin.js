// Every JavaScript plugin of relayd's shares these helpers, and defines HARNESS for them.
import { execFile } from "node:child_process"
import { mkdirSync, rmSync } from "node:fs"
import { createServer } from "node:net"

const COMMAND = __RELAYD_COMMAND__
const HOME = __RELAYD_HOME__

let listener // There is one for the process, though the plugin may be loaded again.

// `answer` takes a request of relayd's, and returns a promise of the reply.
function listen(answer, pid = process.pid) {
  const folder = `${HOME}/${HARNESS}`
  const path = `${folder}/${pid}`
  listener?.close()
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    rmSync(path, { force: true })
  } catch {
    return // Status then says that the plugin does not answer.
  }
  listener = createServer((peer) => {
    let line = ""
    peer.setEncoding("utf8").on("error", () => {})
    peer.on("data", async (more) => {
      line += more
      if (!line.endsWith("\n")) return
      const reply = await Promise.resolve(line)
        .then(JSON.parse)
        .then(answer)
        .catch((error) => ({ error: `${HARNESS}: ${error.message}` }))
      peer.end(`${JSON.stringify(reply)}\n`)
    })
  })
  listener.on("error", () => {}).listen(path).unref()
}

// This never rejects, because a fault in relayd must not break the agent.
function runHook(event, input, how = { timeout: 10_000 }) {
  const [program, ...rest] = [...COMMAND, "hook", HARNESS, event]
  const options = { env: { ...process.env, RELAYD_HOME: HOME }, ...how }
  return new Promise((resolve) => {
    const child = execFile(program, rest, options, (_, output) => resolve(output))
    child.stdin.on("error", () => {}).end(JSON.stringify({ hook_event_name: event, ...input }))
  })
    .then(JSON.parse)
    .catch(() => ({}))
}

const contextOf = (said) => said.hookSpecificOutput?.additionalContext
