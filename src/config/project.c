/* What a project's own file may not do, even once it is approved. */
#include "config/config.h"
#include "wire/ranges.h"

/* True if the path is in the project, with symlinks resolved. */
bool project_holds(const struct spec *spec, const char *path)
{
    return path_below(path_real(spec->host.repo), path_real(path)) != NULL;
}

static const struct spec *users_own(const struct spec *spec)
{
    return spec->own ? spec->own : spec;
}

/* The value of a key as the user's own layers have it. */
static const struct entry *before_project(const struct spec *spec, enum setting_id id,
                                          const char *key)
{
    const struct entry *entry = spec_last_write(users_own(spec), id, key);

    while (entry && entry->layer == L_PROJECT)
        entry = entry->overrides;
    return entry && entry->value ? entry : NULL;
}

static int refuse(const char *what, const struct entry *earlier, struct err *err)
{
    err_set(err, "a project's " PROJECT_FILE " cannot %s", what);
    if (earlier)
        return with_hint(err, "that was set by %s", origin_text(earlier->origin));
    return with_hint(err, "if you want that, put it in a profile of your own");
}

/*
 * The user's `network` entry, unless it is internet, bridge or host. A named network counts as
 * closed, because it may be an internal one.
 */
static const struct entry *closed_network(const struct spec *spec)
{
    const struct entry *entry = before_project(spec, S_NETWORK, "");

    return entry && !list_has(LIST("internet", "bridge", "host"), entry->value->text) ? entry
                                                                                      : NULL;
}

struct masked {
    const struct entry *entry;
    struct list paths, real_paths;
    struct masked *next;
};

/* Searches the project for the user's masks, once: a pattern with ** walks all of it. */
int project_find_masked(struct spec *spec, struct err *err)
{
    struct masked *first = NEW(struct masked), *last = first;

    if (spec->masked)
        return 0;
    for (const struct entry *e = users_own(spec)->first_of[S_MASK]; e; e = e->next_of_setting) {
        if (e != before_project(spec, S_MASK, e->key))
            continue;
        last->entry = e;
        if (glob_matches(spec, e, &last->paths, err) < 0)
            return -1;
        FOR_EACH_TEXT (path, last->paths)
            list_add(&last->real_paths, path_real(path));
        last = last->next = NEW(struct masked);
    }
    spec->masked = first;
    return 0;
}

/* For a file, or a whole directory, that the host would read on the project's behalf. */
int project_check_unmasked(struct spec *spec, const char *path, struct err *err)
{
    const char *real = path_real(path);

    if (project_find_masked(spec, err) < 0)
        return -1;
    for (const struct masked *mask = spec->masked; mask; mask = mask->next)
        for (size_t i = 0; i < mask->paths.len; i++)
            if (paths_overlap(mask->real_paths.at[i], real))
                return refuse(fmt("read %s, which is masked", mask->paths.at[i]), mask->entry, err);
    return 0;
}

static const char *users_network(const struct spec *spec)
{
    const struct entry *entry = before_project(spec, S_NETWORK, "");

    return entry ? entry->value->text : "internet";
}

/*
 * Where the user has `internet`, a project's names serve a restricted network of its own choosing,
 * and lead to nothing private there. An address would.
 */
static int check_allowed_host(const struct spec *spec, const struct entry *entry, struct err *err)
{
    struct destination host;

    if (!entry->value || before_project(spec, S_ALLOW_HOSTS, entry->key))
        return 0;
    if (streq(users_network(spec), "restricted"))
        err_set(err, "%s is left out: a project cannot widen your restricted network", entry->key);
    else if (streq(users_network(spec), "internet") && destination_parse(entry->key, &host) &&
             !*host.name)
        err_set(err, "%s is left out: a project cannot open an address", entry->key);
    else
        return 0;
    err->hint = fmt("to allow it: d --allow-host %s", shell_quoted(entry->key));
    return LEFT_OUT_ALOUD;
}

/* A project may close the network further, but not open it. */
static int check_network(const struct spec *spec, const struct entry *entry, struct err *err)
{
    const char *was = users_network(spec), *wanted = entry->value ? entry->value->text : "internet";

    if (streq(wanted, "host"))
        return refuse("use the host's network", NULL, err);
    if (streq(wanted, was) || streq(wanted, "none") || streq(was, "bridge") || streq(was, "host") ||
        (streq(was, "internet") && streq(wanted, "restricted")))
        return 0;
    const struct entry *earlier = before_project(spec, S_NETWORK, "");
    return refuse("loosen the network", earlier && earlier->layer != L_DEFAULT ? earlier : NULL,
                  err);
}

static bool mounts_project(const struct entry *entry)
{
    return entry && entry->value && entry->value->is_project;
}

/* A read-only mount can be undone by another on its files, by removal, or by moving its target. */
static bool undoes(const struct spec *spec, const struct entry *entry, const struct entry *readonly)
{
    const struct value *value = entry->value;

    if (readonly->key[0] != '/' &&
        (entry->setting == S_WORKDIR || mounts_project(entry) || mounts_project(entry->overrides)))
        return true;
    if (entry->setting == S_WORKDIR)
        return false;
    if (!value)
        return readonly == before_project(spec, S_MOUNTS, entry->key);
    return value->kind != V_SCRATCH && !value->readonly &&
           paths_overlap(path_real(readonly->value->text), path_real(value->text));
}

static int check_readonly_mounts(const struct spec *spec, const struct entry *entry,
                                 struct err *err)
{
    for (const struct entry *e = users_own(spec)->first_of[S_MOUNTS]; e; e = e->next_of_setting)
        if (e->value && e->value->readonly && e == before_project(spec, S_MOUNTS, e->key) &&
            undoes(spec, entry, e))
            return refuse("undo a read-only mount", e, err);
    return 0;
}

static int check_inside(const struct spec *spec, const char *path, struct err *err)
{
    if (!project_holds(spec, path))
        return refuse(fmt("use %s, which is outside the project", path_real(path)), NULL, err);
    if (host_private_dir_in(&spec->host, spec->host.repo))
        return refuse("use paths of a project that holds your own files", NULL, err);
    return 0;
}

static int check_mount(const struct spec *spec, const struct entry *entry, struct err *err)
{
    const struct value *value = entry->value;

    if (path_below(SANDBOX, path_absolute(spec_workdir(spec), entry->key)))
        return refuse("mount over " SANDBOX, NULL, err);
    /* The firewall learns from these where a name of the user's leads. */
    FOR_EACH_TEXT (path, LIST("/etc/hosts", "/etc/resolv.conf"))
        if (value && path_below(path_absolute(spec_workdir(spec), entry->key), path))
            return refuse(fmt("mount over %s", path), NULL, err);
    if (value && value->copies)
        return refuse("mount a copy, which follows symlinks", NULL, err);
    if (value && value->is_volume)
        return refuse("mount a volume, which other projects share", NULL, err);
    if (value && value->kind != V_SCRATCH && check_inside(spec, value->text, err) < 0)
        return -1;
    return check_readonly_mounts(spec, entry, err);
}

/*
 * A tool can edit the project's Dockerfile, and the build gets a network and the Dockerfile's whole
 * folder. So refuse one that would get around a closed network or a mask.
 */
int project_check_context(struct spec *spec, const char *path, struct err *err)
{
    if (check_inside(spec, path, err) < 0)
        return -1;
    if (closed_network(spec))
        return refuse("bring a Dockerfile here: its build would have an open network",
                      closed_network(spec), err);
    return project_check_unmasked(spec, path, err);
}

/* True if the entry gives a container something of the host: a secret, a mount or a privilege. */
static bool reaches_host(const struct entry *entry)
{
    const struct setting *setting = &settings[entry->setting];

    if (entry->setting == S_ENV)
        return entry->value->kind != V_PLAIN;
    if (entry->setting == S_MOUNTS)
        return entry->value->kind != V_SCRATCH && !path_below(SANDBOX, entry->key);
    return entry->setting == S_GPUS ||
           (entry->setting != S_RUNTIME && !streq(entry->value->text, "false") &&
            (setting->flags & (NOT_IN_PROJECT | COMMAND_ONLY)) == NOT_IN_PROJECT);
}

/* Refuses a project's companion that has access to the host, since the run could use it. */
int project_check_companion(const struct entry *with, const struct spec *companion, struct err *err)
{
    const struct entry *own = with;

    while (own->layer == L_PROJECT && own->overrides)
        own = own->overrides;
    if (own->layer != L_PROJECT && own->value)
        return 0;
    FOR_EACH_ENTRY (entry, companion)
        if (entry_in_force(entry) == entry && reaches_host(entry))
            return refuse(fmt("start %s, which has %s", with->key, entry_name(entry)), entry, err);
    return 0;
}

/* Decides on one entry of the project's layer. Returns 0, -1, LEFT_OUT or LEFT_OUT_ALOUD. */
int project_permits(struct spec *spec, const struct entry *entry, struct err *err)
{
    const struct entry *earlier = before_project(spec, entry->setting, entry->key);

    if (spec->is_outside_project && (settings[entry->setting].flags & NEEDS_PROJECT))
        return LEFT_OUT;
    if (settings[entry->setting].flags & NOT_IN_PROJECT)
        return refuse("set this", NULL, err);
    switch (entry->setting) {
    case S_ENV:
        return entry->value && entry->value->kind != V_PLAIN ? refuse("use secrets", NULL, err) : 0;
    case S_SNAPSHOT:
        return entry->value && entry->value->number != 0 ? 0
                                                         : refuse("turn snapshots off", NULL, err);
    case S_FORWARD:
        return entry->value && streq(entry->key, "auto") ? refuse("forward every port", NULL, err)
                                                         : 0;
    case S_MASK:
    case S_PROTECT:
    case S_REVIEW:
        return !entry->value && earlier ? refuse(fmt("lift '%s'", entry->key), earlier, err) : 0;
    case S_NETWORK:
        return check_network(spec, entry, err);
    case S_ALLOW_HOSTS:
        return check_allowed_host(spec, entry, err);
    case S_MOUNTS:
        return check_mount(spec, entry, err);
    case S_WORKDIR:
        return check_readonly_mounts(spec, entry, err);
    case S_DOCKERFILE:
        if (!entry->value)
            return 0;
        return project_check_context(spec, entry->value->text, err) < 0
                   ? -1
                   : project_check_context(spec, path_parent(entry->value->text), err);
    case S_CA_CERTS:
    case S_DEVCONTAINER:
        if (!entry->value || entry_is_switch(entry))
            return 0;
        return check_inside(spec, entry->value->text, err) < 0
                   ? -1
                   : project_check_unmasked(spec, entry->value->text, err);
    default:
        return 0;
    }
}
