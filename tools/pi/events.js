// A pi extension that tells dbox of each turn.
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";

const send = (...words) => new Promise((resolve) => execFile("dbox-event", words, (_, told) => resolve(told)));

export default (pi) => {
    pi.on("before_agent_start", async ({ prompt }, { sessionManager }) => {
        const saved = sessionManager.getSessionFile() ? sessionManager.getSessionId() : "";
        await writeFile("/tmp/dbox-conversation", saved).catch(() => {}); // for agent.resume_hint()
        const content = await send("prompt", prompt.slice(0, 500));
        return content ? { message: { customType: "dbox", content, display: false } } : undefined;
    });
    pi.on("agent_end", () => send("done"));
};
