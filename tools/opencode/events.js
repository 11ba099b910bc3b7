// An OpenCode plugin that tells dbox of each turn. A subagent's session is part of the main turn.
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";

const PATH = `${process.env.PATH}:/sandbox/host`;
const send = (...words) =>
    new Promise((resolve) => execFile("dbox-event", words, { env: { PATH } }, (_, told) => resolve(told)));

export const DboxEvents = async () => {
    const subagents = new Set();
    return {
        "chat.message": async ({ sessionID }, { message, parts }) => {
            if (subagents.has(sessionID)) return;
            await writeFile("/tmp/dbox-conversation", sessionID).catch(() => {}); // for agent.resume_hint()
            const typed = parts.find((part) => part.type === "text" && !part.synthetic);
            const text = await send("prompt", (typed?.text ?? "").slice(0, 500));
            const id = `${parts[parts.length - 1].id}d`;
            if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
        },
        event: async ({ event: { type, properties } }) => {
            if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
            if (type === "session.idle" && !subagents.has(properties.sessionID)) await send("done");
            if (type === "question.asked" || type === "permission.asked") await send("waiting");
        },
    };
};
