#!/bin/sh
# Usage: hook prompt [NAME] | done | waiting | resumed
# In the container: turns an agent's hook, whose input is JSON, into a dbox-event. It always
# succeeds, since a hook that fails would show in the agent or block its prompt.
PATH=$PATH:/sandbox/host:/opt/dbox/bin
input=$(cat)

# agent.resume_hint() reads this at the end of the run.
note_conversation() {
    printf '%s' "$input" | jq -r '.session_id // .sessionId // empty' >/tmp/dbox-conversation 2>/dev/null
}

# A subagent's prompts and answers are part of the main turn, and so is one still at work after that.
# Gemini puts what a hook of the session's start said before the prompt.
# shellcheck disable=SC2016 # these are jq's variables
text=$(printf '%s' "$input" | jq -r --arg kind "$1" '
    if $kind != "waiting" and .agent_id
        or $kind == "done" and any(.background_tasks[]?; .type == "subagent")
    then "skip"
    else "send" + (.prompt // "" | tostring | split("</hook_context>\n\n") | last // "" | .[:500])
    end' 2>/dev/null)

case $1:$text in
*:skip) ;;
resumed:*) note_conversation ;;
prompt:*)
    note_conversation
    # What was undone goes to the model. All agents but Copilot want it under the NAME of their event.
    told=$(dbox-event prompt "${text#send}")
    # shellcheck disable=SC2016
    [ -z "$told" ] || jq -nc --arg name "${2-}" --arg told "$told" '{additionalContext: $told}
        | if $name == "" then . else {hookSpecificOutput: ({hookEventName: $name} + .)} end'
    ;;
*) dbox-event "$1" ;;
esac
exit 0
