// `teamtree install opencode` wrote this file, and `teamtree uninstall opencode` removes it.
// It passes opencode's events to `teamtree hook opencode`, and acts on the answers.
import { spawnSync } from "node:child_process"
import { existsSync } from "node:fs"
import { homedir } from "node:os"

// teamtree keeps this copy of itself for hooks, since the one on PATH may move.
const copy = `${homedir()}/FOLDER/teamtree`
const guardedTools = ["write", "edit", "multiedit", "apply_patch", "patch", "bash"]
const questions = ["permission.asked", "permission.replied", "question.asked", "question.replied"]

// A headless agent's commands are added where the user's rules would ask. The last match counts.
const allowCommands = (config, { starts, exact }) => {
  const all = typeof config.permission === "string" ? { "*": config.permission } : config.permission
  const theirs = all?.bash ?? all?.["*"] ?? "allow"
  const rules = Object.entries(typeof theirs === "string" ? { "*": theirs } : theirs)
  const ours = [...starts.map((start) => `${start} *`), ...exact].map((rule) => [rule, "allow"])
  const isDenial = ([, action]) => action === "deny"
  if (rules.some(([, action]) => action === "ask") && !rules.some((it) => it[0] === "*" && isDenial(it))) {
    const bash = [...rules.filter((it) => !isDenial(it)), ...ours, ...rules.filter(isDenial)]
    config.permission = { ...all, bash: Object.fromEntries(bash) }
  }
  // It would otherwise end the whole run at the first refusal.
  config.experimental = { continue_loop_on_deny: true, ...config.experimental }
}

export const Teamtree = async ({ client, directory }) => {
  const subagents = new Set()
  // The error that has ended each session's turn, if one has.
  const errors = new Map()

  // The call blocks, so that teamtree sees each event in order and before opencode exits.
  const ask = (event, session, fields = {}) => {
    const input = JSON.stringify({
      hook_event_name: event,
      session_id: session,
      agent_id: subagents.has(session) ? session : undefined,
      cwd: directory,
      ...fields,
    })
    const program = existsSync(copy) ? copy : "teamtree"
    const ran = spawnSync(program, ["hook", "opencode"], { input, encoding: "utf8" })
    if (ran.status !== 0) {
      return { deny: `teamtree: the guard has failed: ${ran.error ?? ran.stderr}` }
    }
    return JSON.parse(ran.stdout || "{}")
  }

  const endTurn = async (session) => {
    const error = errors.get(session)
    if (error) {
      const event = error.name === "MessageAbortedError" ? "session.interrupted" : "session.failed"
      ask(event, session, { error: error.data?.message })
      return
    }
    const { sendBack } = ask("session.idle", session)
    if (sendBack) {
      const parts = [{ type: "text", text: sendBack }]
      await client.session.promptAsync({ path: { id: session }, body: { parts } })
    }
  }

  const brief = ask("plugin.loaded").tell

  return {
    config: async (config) => {
      const allowed = process.env.TEAMTREE_HEADLESS
      if (allowed) allowCommands(config, JSON.parse(allowed))
    },
    "experimental.chat.system.transform": async (_, output) => {
      if (brief) output.system.push(brief)
    },
    "chat.message": async ({ sessionID }, output) => {
      errors.delete(sessionID)
      const { tell } = ask("chat.message", sessionID)
      const prompt = output.parts.find((part) => part.type === "text")
      if (tell && prompt) prompt.text += `\n\n${tell}`
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (!guardedTools.includes(tool)) return
      const { deny } = ask("tool.execute.before", sessionID, { tool_name: tool, tool_input: args })
      if (deny) throw new Error(deny)
    },
    "tool.execute.after": async ({ sessionID }, result) => {
      if (typeof result?.output !== "string") return
      const { tell } = ask("tool.execute.after", sessionID)
      if (tell) result.output += `\n\n${tell}`
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id)
      if (type === "session.error") errors.set(properties.sessionID, properties.error ?? {})
      if (type === "session.idle") await endTurn(properties.sessionID)
      if (questions.includes(type)) ask(type, properties.sessionID)
    },
  }
}
