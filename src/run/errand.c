/*
 * Tells dbox-inside what to run: the guards to check, the variables, the hooks and the command.
 * Scripts are staged as files in the sandbox. All else is in the errand, which no shell parses.
 */
#include "run/run.h"

struct maker {
    const struct container *container;
    struct buf *errand;
    struct err *err;
    enum purpose purpose;
    bool failed;
};

static void add_each(struct maker *maker, enum item letter, struct list texts)
{
    FOR_EACH_TEXT (text, texts)
        errand_add(maker->errand, letter, text);
}

/* Writes a file, and returns its path in the container. Bash cannot exec an empty one. */
static const char *stage(struct maker *maker, const char *name, const char *text)
{
    const struct slot *slot = &maker->container->slot;
    const char *path = path_join(slot->sandbox, name);

    if (!maker->failed)
        maker->failed = dir_make(path_parent(path), 0755, maker->err) < 0 ||
                        file_write(path, *text ? text : "\n", 0755, maker->err) < 0;
    return path_join(slot->inside, name);
}

static bool is_on_the_way_to_a_mount(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->mounts.len; i++)
        if (path_below(path, view->mounts.at[i].target))
            return true;
    return path_below(path, view->workdir) != NULL;
}

/* Podman mounts an empty folder for one that it cannot see, so one of the files must be there. */
static void add_witness(struct maker *maker)
{
    const struct view *view = &maker->container->view;
    const struct mount *holder = mounts_holding(&view->mounts, view->workdir);

    if (!holder || holder->text)
        return;
    FOR_EACH_TEXT (name, dir_names(holder->source)) {
        const char *path = path_join(holder->target, name);

        if (!is_on_the_way_to_a_mount(view, path)) {
            errand_add(maker->errand, ITEM_PRESENT, path);
            return;
        }
    }
}

static void add_guards(struct maker *maker)
{
    const struct view *view = &maker->container->view;

    for (size_t i = 0; i < view->mounts.len; i++) {
        const struct mount *mount = &view->mounts.at[i];
        if (mount->is_copy && !mount->readonly)
            errand_add(maker->errand, ITEM_MOUNTED, mount->target);
        else if (mount->readonly)
            errand_add(maker->errand, streq(mount->text, "") ? ITEM_MASKED : ITEM_PROTECTED,
                       mount->target);
    }
    add_each(maker, ITEM_STAYS_PROTECTED, view->users_protected);
    add_each(maker, ITEM_MASKED_ALIAS, view->masked_aliases);
    add_each(maker, ITEM_PROTECTED_ALIAS, view->protected_aliases);
}

static void add_host_variables(struct maker *maker)
{
    const struct container *container = maker->container;
    const char *bundle;

    if (container->workspace.name)
        errand_add(maker->errand, ITEM_SET, fmt("DBOX_WORKSPACE=%s", container->workspace.name));
    if (container->workspace.name && workspace_is_new(&container->workspace))
        errand_add(maker->errand, ITEM_SET, "DBOX_WORKSPACE_NEW=1");
    if (inherit_process(container->spec, &container->slot, maker->errand, maker->err) < 0)
        maker->failed = true;
    if (container->spec->mode == MODE_SERVICE && spec_number(container->spec, S_SSH_AGENT) != 0)
        errand_add(maker->errand, ITEM_SET, "SSH_AUTH_SOCK=" SSH_AGENT_TARGET);
    add_each(maker, ITEM_SET,
             (container->beside ? container->beside : &container->slot)->has_sidecar
                 ? sidecar_variables(request_hostname(&container->spec->tool))
                 : proxies_for_run(container->engine, container->spec));
    if (container->slot.has_keys)
        add_each(maker, ITEM_SET, certificates_variables(SIDECAR_ROOTS));
    else if (certificates_bundle(container->spec, &bundle, maker->err) < 0)
        maker->failed = true;
    else if (bundle)
        add_each(maker, ITEM_SET, certificates_variables(stage(maker, "ca.pem", bundle)));
}

static void add_variable(struct maker *maker, const struct entry *entry)
{
    const struct value *value = entry->value;

    /* What those commands write is kept in an image, where no secret belongs. */
    if (value && maker->purpose == TO_CREATE && value->kind != V_PLAIN && value->hosts.len == 0)
        return;
    if (!value)
        errand_add(maker->errand, ITEM_UNSET, entry->key);
    else if (value->kind == V_PLAIN || !entry->overridden)
        errand_add(maker->errand, ITEM_SET, secrets_assignment(&maker->container->secrets, entry));
}

/* Overridden values go in too: a later env file may build on them. */
static void add_environment(struct maker *maker)
{
    add_host_variables(maker);
    FOR_EACH_ENTRY (entry, maker->container->spec) {
        if (entry->setting == S_ENV)
            add_variable(maker, entry);
        else if (entry->setting == S_ENV_FILES && entry_in_force(entry) == entry)
            errand_add(maker->errand, ITEM_ENV_FILE,
                       stage(maker, path_join("env", entry->key), entry->value->text));
    }
}

static void add_hooks(struct maker *maker, enum setting_id id, enum item letter)
{
    const struct spec *spec = maker->container->spec;

    FOR_EACH_TEXT (key, spec_keys_in_running_order(spec, id)) {
        const struct value *hook = spec_entry(spec, id, key)->value;
        const char *name = hook->script ? key : fmt("%s.%s", settings[id].name, key);
        errand_add(maker->errand, letter, stage(maker, path_join("hooks", name), hook->text));
    }
}

/* Stages the flat file behind a command, if there is one, and returns the argv. */
static struct list argv_of(struct maker *maker, enum setting_id id)
{
    const struct entry *entry = spec_entry(maker->container->spec, id, "");

    if (!entry)
        return (struct list){0};
    if (!entry->value->script)
        return entry->value->argv;
    return LIST(stage(maker, path_name(entry->value->argv.at[0]), entry->value->text));
}

/* Both tool.sh and service.sh are staged, since either may call the other. */
static void add_command(struct maker *maker)
{
    const struct container *container = maker->container;
    const struct spec *spec = container->spec;
    struct list command = argv_of(maker, S_COMMAND), service = argv_of(maker, S_SERVICE);

    if (container->slot.has_sidecar && !container->slot.is_guest)
        errand_add(maker->errand, ITEM_FORWARD, list_join(sidecar_words(spec), " "));
    if (maker->purpose == TO_CREATE) {
        errand_add(maker->errand, ITEM_JOINED, "");
        errand_add(maker->errand, ITEM_ARGUMENT,
                   stage(maker, "create", spec->devcontainer->creation));
        return;
    }
    add_hooks(maker, S_PRE_EXEC, ITEM_PRE_HOOK);
    add_hooks(maker, S_POST_EXEC, ITEM_POST_HOOK);
    if (spec->mode == MODE_SERVICE) {
        add_each(maker, ITEM_ARGUMENT, service);
        return;
    }
    if (container->engine->podman && !container->engine->is_remote && !container->slot.is_guest)
        add_witness(maker);
    errand_add(maker->errand, ITEM_OFFER_VARIABLES, broker_socket_path(&container->slot, "env"));
    if (maker->purpose == TO_RUN_SHELL)
        errand_add(maker->errand, ITEM_SHELL, "");
    else
        add_each(maker, ITEM_ARGUMENT, command);
    add_each(maker, ITEM_ARGUMENT, spec->args);
    /* A kept run could neither leave iTerm2's control mode nor replay it. */
    if (spec->tty && !keeper_is_present() && spec_number(spec, S_TMUX_IN_ITERM) != 0 &&
        streq(env_value("TERM_PROGRAM"), "iTerm.app"))
        errand_add(maker->errand, ITEM_TMUX, "");
}

/* What a container gets once. A command in a service finds it there. */
static int set_up_container(const struct container *container, struct buf *errand, struct err *err)
{
    const struct slot *slot = &container->slot;

    inherit_home_files(&container->view, errand);
    if (backups_make(&container->view.audit, slot, err) < 0 ||
        copies_fill(&container->view, slot, err) < 0 ||
        copy_mounts_fill(&container->view, slot, err) < 0 ||
        stage_git(&container->view, container->engine, slot, err) < 0 ||
        git_carry(&container->view, slot, errand, err) < 0)
        return -1;
    return file_write(path_join(slot->sandbox, "NOTE.md"), note_text(&container->view), 0644, err);
}

int errand_make(const struct container *container, enum purpose purpose, struct buf *errand,
                struct err *err)
{
    struct maker maker = {.container = container, .errand = errand, .err = err, .purpose = purpose};

    errand_add(errand, ITEM_WORKDIR, container->view.workdir);
    if (purpose != TO_CHECK_READY)
        add_guards(&maker);
    if (purpose != TO_CHECK_READY && purpose != TO_LIST_MOUNTS && !container->slot.is_guest &&
        set_up_container(container, errand, err) < 0)
        return -1;
    if (purpose == TO_LIST_MOUNTS) {
        errand_add(errand, ITEM_LIST_MOUNTS, "");
        return 0;
    }
    add_environment(&maker);
    if (purpose == TO_CHECK_READY)
        add_each(&maker, ITEM_ARGUMENT, argv_of(&maker, S_READY));
    else
        add_command(&maker);
    return maker.failed ? -1 : 0;
}
