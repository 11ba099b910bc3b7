/* Turns the lifecycle commands of a devcontainer.json into entries of on_create and a pre hook. */
#include "config/devreader.h"

/* A command as a shell line. A string is run by /bin/sh, and a list is an argv. */
static const char *command_line(struct reader *reader, const cJSON *command)
{
    struct list words = LIST("exec");
    const cJSON *word;

    if (cJSON_IsString(command))
        words = LIST("exec", "/bin/sh", "-c", dev_shell_word(reader, command->valuestring));
    cJSON_ArrayForEach (word, command)
        list_add(&words, dev_shell_word(reader, dev_text(word)));
    /* With exec, the first word is a program even if a shell would take it for `exit` or `if`. */
    return fmt("(%s)", list_join(words, " "));
}

/* Shell text for `set -e`. An object's commands run in parallel, and all have to succeed. */
static const char *script_of(struct reader *reader, const cJSON *command)
{
    struct buf jobs = {0};
    const cJSON *item;

    if (!cJSON_IsObject(command))
        return fmt("%s\n", command_line(reader, command));
    cJSON_ArrayForEach (item, command)
        if (dev_has_type(reader, item, fmt("%s.%s", reader->member, item->string),
                         cJSON_String | cJSON_Array))
            buf_fmt(&jobs, "%s & set -- \"$@\" $!\n", command_line(reader, item));
    return fmt("set --\n%sfor job; do wait \"$job\"; done\n", buf_text(&jobs));
}

static const char *in_workspace(const struct reader *reader, const char *script)
{
    return fmt("set -e\ncd %s\n%s", shell_quoted(reader->inside), script);
}

/* The file's command has the member's name for its key, and the label's are numbered. */
void dev_read_creation(struct reader *reader, const cJSON *command)
{
    const char *key = reader->member;

    if (dev_says_nothing(command))
        return;
    for (int number = 1;
         dev_in_label(reader) && (number == 1 || spec_entry(reader->spec, S_ON_CREATE, key));
         number++)
        key = fmt("image%d_%s", number, reader->member);
    dev_set_text(reader, S_ON_CREATE, key, in_workspace(reader, script_of(reader, command)));
}

void dev_read_start(struct reader *reader, const cJSON *command)
{
    if (!dev_says_nothing(command))
        buf_str(&reader->on_start, script_of(reader, command));
}

void dev_read_attach(struct reader *reader, const cJSON *command)
{
    if (!dev_says_nothing(command))
        buf_str(&reader->on_attach, script_of(reader, command));
}

/* The tool always waits for the commands for creation, so only a later stage changes anything. */
void dev_read_wait_for(struct reader *reader, const cJSON *stage)
{
    reader->awaits_start = streq(stage->valuestring, "postStartCommand");
    if (!reader->awaits_start && !list_has(LIST("initializeCommand", "onCreateCommand",
                                                "updateContentCommand", "postCreateCommand"),
                                           stage->valuestring))
        dev_ignore(reader, reader->member);
}

/*
 * The hook waits for `awaited` to end, but at most 5 s for `rest`, which may be a server. Their
 * output goes to stderr, because stdout is the tool's.
 */
static const char *start_hook(const char *awaited, const char *rest)
{
    return fmt(
        "log=/tmp/devcontainer-start.log\n"
        "failed() { echo \"dbox: warning: a start command failed with status $?\" >>$log; }\n"
        "(\n%s) >$log 2>&1 </dev/null &\n"
        "wait $! || { failed; cat $log >&2; exit 0; }\n"
        "(\n%s) >>$log 2>&1 </dev/null & job=$!\n"
        "trap 'echo \"dbox: the start commands go on, with their output in $log\" >&2; "
        "exit 0' USR1\n"
        "(sleep 5; kill -USR1 $$) >/dev/null 2>&1 & timer=$!\n"
        "wait $job || failed\n"
        "kill $timer; cat $log >&2\n",
        awaited, rest);
}

void dev_add_start_hook(struct reader *reader)
{
    const char *start = buf_text(&reader->on_start), *attach = buf_text(&reader->on_attach);
    const char *awaited = reader->awaits_start ? in_workspace(reader, start) : ":";
    const char *rest = in_workspace(reader, fmt("%s%s", reader->awaits_start ? "" : start, attach));

    if (*start || *attach)
        dev_set_text(reader, S_PRE_EXEC, "devcontainer", start_hook(awaited, rest));
}
