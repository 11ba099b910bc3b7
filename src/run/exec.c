/*
 * Tells dbox-inside what to run: the guards to check, the variables, the hooks and the command.
 * Scripts are staged as files in the sandbox. All else is in the request, which no shell parses.
 */
#include "run/run.h"

struct maker {
    const struct container *container;
    struct exec_request *request;
    struct err *err;
    enum purpose purpose;
    bool failed;
};

static void set_variables(struct maker *maker, struct list assignments)
{
    FOR_EACH_TEXT (assignment, assignments)
        exec_step_add(&maker->request->setup.variables, STEP_SET, assignment);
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

/* The text of a script of sandbox/ that only some runs need. */
static const char *shipped_script(struct maker *maker, const char *name)
{
    const char *path = fmt("%s/sandbox/%s", maker->container->spec->host.share, name), *text = "";

    if (!maker->failed)
        maker->failed = file_read_text(path, &text, maker->err) < 0;
    return text;
}

static bool is_on_the_way_to_a_mount(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->mounts.len; i++)
        if (path_below(path, view->mounts.at[i].target))
            return true;
    return path_below(path, view->workdir) != NULL;
}

/* Podman mounts an empty folder for one that it cannot see, so one of the files must be there. */
static void add_witness(const struct view *view, struct exec_guards *guards)
{
    const struct mount *holder = mounts_holding(&view->mounts, view->workdir);

    if (!holder || holder->text)
        return;
    FOR_EACH_TEXT (name, dir_names(holder->source)) {
        const char *path = path_join(holder->target, name);

        if (!is_on_the_way_to_a_mount(view, path)) {
            list_add(&guards->present, path);
            return;
        }
    }
}

static void add_guards(const struct view *view, struct exec_guards *guards)
{
    FOR_EACH_MOUNT (mount, view->mounts) {
        if (mount->is_copy && !mount->readonly)
            list_add(&guards->mounted, mount->target);
        else if (mount->readonly)
            list_add(streq(mount->text, "") ? &guards->masked : &guards->readonly, mount->target);
    }
    guards->stays_readonly = view->users_protected;
    guards->masked_aliases = view->masked_aliases;
    guards->readonly_aliases = view->protected_aliases;
}

static void add_host_variables(struct maker *maker)
{
    const struct container *container = maker->container;
    struct exec_setup *setup = &maker->request->setup;
    const char *bundle;

    if (container->workspace.name)
        exec_step_add(&setup->variables, STEP_SET,
                      fmt("DBOX_WORKSPACE=%s", container->workspace.name));
    if (container->workspace.name && workspace_is_new(&container->workspace))
        exec_step_add(&setup->variables, STEP_SET, "DBOX_WORKSPACE_NEW=1");
    if (inherit_process(container->spec, &container->slot, setup, maker->err) < 0)
        maker->failed = true;
    if (container->spec->mode == MODE_SERVICE && spec_number(container->spec, S_SSH_AGENT) != 0)
        exec_step_add(&setup->variables, STEP_SET, "SSH_AUTH_SOCK=" SSH_AGENT_TARGET);
    set_variables(maker, (container->beside ? container->beside : &container->slot)->has_sidecar
                             ? sidecar_variables(request_hostname(&container->spec->tool))
                             : proxies_for_run(container->engine, container->spec));
    if (container->slot.has_keys)
        set_variables(maker, certificates_variables(SIDECAR_ROOTS));
    else if (certificates_bundle(container->spec, &bundle, maker->err) < 0)
        maker->failed = true;
    else if (bundle)
        set_variables(maker, certificates_variables(stage(maker, "ca.pem", bundle)));
}

static void add_variable(struct maker *maker, const struct entry *entry)
{
    struct exec_steps *variables = &maker->request->setup.variables;
    const struct value *value = entry->value;

    /* What those commands write is kept in an image, where no secret belongs. */
    if (value && maker->purpose == TO_CREATE && value->kind != V_PLAIN && value->hosts.len == 0)
        return;
    if (!value)
        exec_step_add(variables, STEP_UNSET, entry->key);
    else if (value->kind == V_PLAIN || !entry->overridden)
        exec_step_add(variables, STEP_SET, secrets_assignment(&maker->container->secrets, entry));
}

/* Overridden values go in too: a later env file may build on them. */
static void add_environment(struct maker *maker)
{
    const struct devcontainer *devcontainer = maker->container->spec->devcontainer;

    add_host_variables(maker);
    /* The image must not move the tool's state either. The tool's own values follow. */
    FOR_EACH_TEXT (name, devcontainer ? devcontainer->held_variables : (struct list){0})
        exec_step_add(&maker->request->setup.variables, STEP_UNSET, name);
    FOR_EACH_ENTRY (entry, maker->container->spec) {
        if (entry->setting == S_ENV)
            add_variable(maker, entry);
        else if (entry->setting == S_ENV_FILES && entry_in_force(entry) == entry)
            exec_step_add(&maker->request->setup.variables, STEP_ENV_FILE,
                          stage(maker, path_join("env", entry->key), entry->value->text));
    }
}

static void add_hooks(struct maker *maker, enum setting_id id, struct list *paths)
{
    const struct spec *spec = maker->container->spec;

    FOR_EACH_TEXT (key, spec_keys_in_running_order(spec, id)) {
        const struct value *hook = spec_entry(spec, id, key)->value;
        const char *name = hook->script ? key : fmt("%s.%s", settings[id].name, key);
        list_add(paths, stage(maker, path_join("hooks", name), hook->text));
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

/* A devcontainer's volumes get the image's files before any other hook could miss them. */
static void add_volume_hook(struct maker *maker)
{
    const struct container *container = maker->container;
    struct list volumes = devcontainer_volumes(container->spec), targets = {0};

    if (volumes.len == 0 || container->slot.is_guest)
        return;
    FOR_EACH_MOUNT (mount, container->view.mounts)
        list_add(&targets, mount->target);
    const char *script =
        fmt("#!/bin/sh\nvolumes=%s mounts=%s\n%s", shell_quoted(list_join(volumes, "\n")),
            shell_quoted(list_join(targets, "\n")), shipped_script(maker, "fill-volumes"));
    list_add(&maker->request->pre_hooks, stage(maker, "fill-volumes", script));
}

/* The commands for creation run as hooks, so that the one which fails is named. */
static void add_creation(struct maker *maker)
{
    struct exec_request *request = maker->request;
    const char *sudo = stage(maker, "create/sudo", shipped_script(maker, "sudo"));

    exec_step_add(
        &request->setup.variables, STEP_ENV_FILE,
        stage(maker, "create/env", fmt("PATH=%s:$PATH", shell_quoted(path_parent(sudo)))));
    add_hooks(maker, S_ON_CREATE, &request->pre_hooks);
    request->streams.is_joined = true;
    request->argv = LIST("/bin/sh", "-c", ":");
}

/* Both tool.sh and service.sh are staged, since either may call the other. */
static void add_command(struct maker *maker)
{
    const struct container *container = maker->container;
    const struct spec *spec = container->spec;
    struct exec_request *request = maker->request;
    struct list command = argv_of(maker, S_COMMAND), service = argv_of(maker, S_SERVICE);

    if (container->slot.has_sidecar && !container->slot.is_guest)
        request->forward = list_join(sidecar_words(spec), " ");
    add_volume_hook(maker);
    if (maker->purpose == TO_CREATE) {
        add_creation(maker);
        return;
    }
    add_hooks(maker, S_PRE_EXEC, &request->pre_hooks);
    add_hooks(maker, S_POST_EXEC, &request->post_hooks);
    if (spec->mode == MODE_SERVICE) {
        request->argv = service;
        return;
    }
    if (container->engine->podman && !container->engine->is_remote && !container->slot.is_guest)
        add_witness(&container->view, &request->guards);
    request->offer_variables = broker_socket_path(&container->slot, "env");
    request->is_shell = maker->purpose == TO_RUN_SHELL;
    if (!request->is_shell)
        list_extend(&request->argv, command);
    list_extend(&request->argv, spec->args);
    /* A kept run could neither leave iTerm2's control mode nor replay it. */
    request->under_tmux = spec->tty && !keeper_is_present() &&
                          spec_number(spec, S_TMUX_IN_ITERM) != 0 &&
                          streq(env_value("TERM_PROGRAM"), "iTerm.app");
}

/* What a container gets once. A command in a service finds it there. */
static int set_up_container(const struct container *container, struct exec_setup *setup,
                            struct err *err)
{
    const struct slot *slot = &container->slot;

    inherit_home_files(&container->view, &setup->files);
    if (backups_make(&container->view.audit, slot, err) < 0 ||
        copies_fill(&container->view, slot, err) < 0 ||
        copy_mounts_fill(&container->view, slot, err) < 0 ||
        (container->spec->mode == MODE_SERVICE && broker_stage_event(slot, setup, err) < 0) ||
        stage_git(&container->view, container->engine, slot, err) < 0 ||
        git_carry(&container->view, slot, setup, err) < 0)
        return -1;
    return file_write(path_join(slot->sandbox, "NOTE.md"), note_text(&container->view), 0644, err);
}

int exec_request_fill(const struct container *container, enum purpose purpose,
                      struct exec_request *request, struct err *err)
{
    struct maker maker = {
        .container = container, .request = request, .err = err, .purpose = purpose};

    request->workdir = container->view.workdir;
    request->lists_mounts = purpose == TO_LIST_MOUNTS;
    request->guards.has_firewall =
        container->beside && path_exists(firewall_dir(container->beside));
    if (purpose != TO_CHECK_READY)
        add_guards(&container->view, &request->guards);
    if (purpose != TO_CHECK_READY && !container->slot.is_guest)
        masks_add_patterns(&container->view, &request->guards);
    if (request->lists_mounts)
        return 0;
    if (purpose != TO_CHECK_READY && !container->slot.is_guest &&
        set_up_container(container, &request->setup, err) < 0)
        return -1;
    add_environment(&maker);
    if (purpose == TO_CHECK_READY)
        request->argv = argv_of(&maker, S_READY);
    else
        add_command(&maker);
    return maker.failed ? -1 : 0;
}
