local agent = require "dbox.agent"
local dbox = require "dbox"

description = "OpenClaw: -u starts its gateway, and its CLI runs in there"
agent.bring("openclaw@latest", "openclaw") -- without @latest, an old Node gets an empty placeholder

-- It has no system-wide instructions, so a plugin beside its own adds the note to the prompt.
local plugin = "/opt/dbox/npm/lib/node_modules/openclaw/dist/extensions/dbox-note/"
agent.system_file(plugin .. "openclaw.plugin.json", [[
{"id": "dbox-note", "enabledByDefault": true, "activation": {"onStartup": true}, "configSchema": {"type": "object"}}]])
agent.system_file(plugin .. "index.js", [[
import { readFileSync } from "node:fs";
const note = () => ({ appendSystemContext: readFileSync("/sandbox/NOTE.md", "utf8") });
export default { id: "dbox-note", register: (api) => api.on("before_prompt_build", note) };]])

command = { "openclaw" }
service = { "openclaw", "gateway", "run", "--allow-unconfigured", "--bind", "lan", "--port", "18789" }
ready = { "curl", "--silent", "--fail", "--max-time", "5", "http://127.0.0.1:18789/readyz" }
ready_timeout = "5m"
env.OPENCLAW_GATEWAY_TOKEN = agent.token "token"

mounts["~/.openclaw"] = agent.state "openclaw"
dbox.caches()
env.OPENCLAW_NO_AUTO_UPDATE = 1

paste = true
open_hosts = { "auth.openai.com" }
allow_hosts = {
    "api.anthropic.com", "api.openai.com", "auth.openai.com", "chatgpt.com", "generativelanguage.googleapis.com",
}
