/*
 * Fills /sandbox: dbox's scripts, the user's, and the plan that exec.sh follows.
 *
 * A line of the plan is one letter and a value, which no shell parses. A value with line breaks
 * has its earlier lines first, each after a "+".
 *
 *   a argument   e NAME=VALUE   u NAME to unset   s env file   < pre hook   > post hook
 *   m new, exec, service, check w directory       t ROWS COLS of the terminal
 *   i run a shell               x run under tmux  f ports to forward
 *   v a path that must be there h one that must be empty   r one that must be read-only
 */
#include "launch/launch.h"
#include "term/term.h"

struct stage {
    const struct launch *launch;
    struct buf plan;
    struct err *err;
    bool failed;
};

static void add(struct stage *stage, char step, const char *value)
{
    for (const char *end; (end = strchr(value, '\n')); value = end + 1)
        buf_fmt(&stage->plan, "+%.*s\n", (int)(end - value), value);
    buf_fmt(&stage->plan, "%c%s\n", step, value);
}

static void add_each(struct stage *stage, char step, struct list values)
{
    FOR_EACH_TEXT (value, values)
        add(stage, step, value);
}

/* Writes a file, and returns its path in the container. Bash cannot exec an empty one. */
static const char *put(struct stage *stage, const char *name, const char *text)
{
    const struct slot *slot = &stage->launch->slot;
    const char *path = path_join(slot->sandbox, name);

    if (!stage->failed)
        stage->failed = dir_make(path_parent(path), 0755, stage->err) < 0 ||
                        file_write(path, *text ? text : "\n", 0755, stage->err) < 0;
    return path_join(slot->inside, name);
}

static void add_host_variables(struct stage *stage)
{
    const struct launch *launch = stage->launch;
    const char *bundle;

    FOR_EACH_TEXT (name, LIST("TERM", "COLORTERM", "TZ"))
        if (env_value(name))
            add(stage, 'e', fmt("%s=%s", name, env_value(name)));
    if (spec_number(launch->spec, S_SSH_AGENT) != 0)
        add(stage, 'e', "SSH_AUTH_SOCK=" SSH_AGENT_TARGET);
    if (launch->slot.is_guest ? launch->slot.has_egress : launch_is_restricted(launch))
        add_each(stage, 'e', egress_variables());
    else
        add_each(stage, 'e', proxies_for_run(&launch->engine, launch->spec));
    if (trust_bundle(launch->spec, &bundle, stage->err) < 0)
        stage->failed = true;
    else if (bundle)
        add_each(stage, 'e', trust_variables(put(stage, "ca.pem", bundle)));
}

static void add_variable(struct stage *stage, const struct entry *entry)
{
    const char *prefix = fmt("%s=", entry->key);

    if (!entry->value) {
        add(stage, 'u', entry->key);
    } else if (entry->value->kind == V_PLAIN) {
        add(stage, 'e', fmt("%s%s", prefix, entry->value->text));
    } else if (!entry->overridden) {
        FOR_EACH_TEXT (secret, stage->launch->secrets)
            if (starts_with(secret, prefix))
                add(stage, 'e', secret);
    }
}

/* Overridden values go in too: a later env file may build on them. */
static void add_environment(struct stage *stage)
{
    add_host_variables(stage);
    FOR_EACH_ENTRY (entry, stage->launch->spec) {
        if (entry->setting == S_ENV)
            add_variable(stage, entry);
        else if (entry->setting == S_ENV_FILES && entry_in_force(entry) == entry)
            add(stage, 's', put(stage, path_join("env", entry->key), entry->value->text));
    }
}

static void add_hooks(struct stage *stage, enum setting_id id, char step)
{
    const struct spec *spec = stage->launch->spec;

    FOR_EACH_TEXT (key, spec_keys_in_running_order(spec, id)) {
        const struct value *hook = spec_entry(spec, id, key)->value;
        const char *name = hook->script ? key : fmt("%s.%s", settings[id].name, key);
        add(stage, step, put(stage, path_join("hooks", name), hook->text));
    }
}

/* Stages the flat file behind a command, if there is one, and returns the argv. */
static struct list argv_of(struct stage *stage, enum setting_id id)
{
    const struct entry *entry = spec_entry(stage->launch->spec, id, "");

    if (!entry)
        return (struct list){0};
    if (!entry->value->script)
        return entry->value->argv;
    return LIST(put(stage, path_name(entry->value->argv.at[0]), entry->value->text));
}

static void add_command(struct stage *stage)
{
    const struct launch *launch = stage->launch;
    const struct spec *spec = launch->spec;
    struct list command = argv_of(stage, S_COMMAND), service = argv_of(stage, S_SERVICE);

    add_hooks(stage, S_PRE_EXEC, '<');
    add_hooks(stage, S_POST_EXEC, '>');
    if (spec->mode == MODE_SERVICE) {
        add_each(stage, 'a', service);
        return;
    }
    if (launch->shell)
        add(stage, 'i', "");
    else
        add_each(stage, 'a', command);
    add_each(stage, 'a', spec->args);
    if (spec->tty)
        add(stage, 't', fmt("%d %d", tty_size().rows, tty_size().cols));
    if (spec->tty && spec_number(spec, S_TMUX_IN_ITERM) != 0 &&
        streq(env_value("TERM_PROGRAM"), "iTerm.app"))
        add(stage, 'x', "");
}

static bool is_on_the_way_to_a_mount(const struct launch *launch, const char *path)
{
    for (size_t i = 0; i < launch->mounts.len; i++)
        if (path_below(path, launch->mounts.at[i].target))
            return true;
    return path_below(path, launch->workdir) != NULL;
}

/* Podman mounts an empty folder for one that it cannot see, so a file has to vouch for ours. */
static void add_witness(struct stage *stage)
{
    const struct launch *launch = stage->launch;
    const struct mount *holder = mounts_holding(&launch->mounts, launch->workdir);

    if (!holder || holder->text)
        return;
    FOR_EACH_TEXT (name, dir_names(holder->source)) {
        const char *path = path_join(holder->target, name);

        if (!is_on_the_way_to_a_mount(launch, path)) {
            add(stage, 'v', path);
            return;
        }
    }
}

/* What a container needs to start at all; a spare has only this until it is claimed. */
int stage_scripts(const struct launch *launch, struct err *err)
{
    const char *share = launch->spec->host.share, *text;
    struct stage stage = {.launch = launch, .err = err};

    FOR_EACH_TEXT (name, LIST("exec.sh", "sandbox/processes", "sandbox/signal", "sandbox/shellrc",
                              "sandbox/forward")) {
        if (file_read_text(path_join(share, name), &text, err) < 0)
            return -1;
        put(&stage, streq(name, "exec.sh") ? "entrypoint" : path_name(name), text);
    }
    return stage.failed ? -1 : 0;
}

int stage_run(const struct launch *launch, enum errand errand, struct err *err)
{
    const struct slot *slot = &launch->slot;
    struct stage stage = {.launch = launch, .err = err};
    bool is_service = launch->spec->mode == MODE_SERVICE;

    add(&stage, 'm',
        errand == ERRAND_READY ? "check"
        : slot->is_guest       ? "exec"
        : is_service           ? "service"
                               : "new");
    if (slot->is_guest)
        add(&stage, 'w', launch->workdir);
    else if (slot->has_egress)
        add(&stage, 'f', egress_forwards(launch));
    if (launch->traits.podman && !slot->is_guest && !is_service)
        add_witness(&stage);
    if (!slot->is_guest) {
        add_each(&stage, 'h', launch->must_be_empty);
        add_each(&stage, 'r', launch->must_be_readonly);
    }
    add_environment(&stage);
    if (errand == ERRAND_READY)
        add_each(&stage, 'a', argv_of(&stage, S_READY));
    else
        add_command(&stage);
    return stage.failed ? -1
                        : file_write(path_join(slot->sandbox, "plan"), stage.plan.data, 0600, err);
}
