/* What a project's own file may not do, even once it is approved. */
#include "config/config.h"

/* By real paths, so that no symlink leads out. */
bool project_holds(const struct spec *spec, const char *path)
{
    return path_below(path_real(spec->host.repo), path_real(path)) != NULL;
}

/* The value of a key as the user's own layers left it. */
static const struct entry *before_project(const struct spec *spec, enum setting_id id,
                                          const char *key)
{
    const struct entry *entry = spec_last_write(spec, id, key);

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

static int check_network(const struct spec *spec, const struct entry *entry, struct err *err)
{
    const struct entry *earlier = before_project(spec, S_NETWORK, "");
    const char *was = earlier ? earlier->value->text : NULL;
    const char *wanted = entry->value ? entry->value->text : NULL;

    if (entry->setting == S_ALLOW_HOSTS) {
        bool widens = entry->value && !before_project(spec, S_ALLOW_HOSTS, entry->key);
        return widens && streq(was, "restricted")
                   ? refuse("widen a restricted network", earlier, err)
                   : 0;
    }
    /* The engine takes a network's id for its name, and the host's network has one too. */
    bool is_id = wanted && !wanted[strspn(wanted, "0123456789abcdef")];
    if (streq(wanted, "host") || is_id)
        return refuse("use the host's network", NULL, err);
    if ((streq(was, "none") || streq(was, "restricted")) && !streq(wanted, was) &&
        !streq(wanted, "none"))
        return refuse("loosen the network", earlier, err);
    return 0;
}

static int check_writable_mount(const struct spec *spec, const char *source, struct err *err)
{
    const char *real = path_real(source);

    for (const struct entry *e = spec->first_of[S_MOUNTS]; e; e = e->next_of_setting) {
        if (!e->value || !e->value->readonly || e != before_project(spec, S_MOUNTS, e->key))
            continue;
        const char *other = path_real(e->value->text);
        if (path_below(other, real) || path_below(real, other))
            return refuse("make writable what is mounted read-only", e, err);
    }
    return 0;
}

static int check_path(const struct spec *spec, const struct entry *entry, struct err *err)
{
    const struct value *value = entry->value;

    if (entry->setting == S_MOUNTS &&
        path_below(SANDBOX, path_absolute(spec_workdir(spec), entry->key)))
        return refuse("mount over " SANDBOX, NULL, err);
    if (!value || value->kind == V_SCRATCH)
        return 0;
    if (!project_holds(spec, value->text))
        return refuse(fmt("use %s, which is outside the project", path_real(value->text)), NULL,
                      err);
    if (host_private_dir_in(&spec->host, spec->host.repo))
        return refuse("use paths of a project that holds your own files", NULL, err);
    return entry->setting == S_MOUNTS && !value->readonly
               ? check_writable_mount(spec, value->text, err)
               : 0;
}

int project_permits(const struct spec *spec, const struct entry *entry, struct err *err)
{
    const struct entry *earlier = before_project(spec, entry->setting, entry->key);

    if (settings[entry->setting].flags & NOT_IN_PROJECT)
        return refuse("set this", NULL, err);
    switch (entry->setting) {
    case S_ENV:
        return entry->value && entry->value->kind != V_PLAIN ? refuse("use secrets", NULL, err) : 0;
    case S_MASK:
    case S_PROTECT:
        return !entry->value && earlier ? refuse(fmt("lift '%s'", entry->key), earlier, err) : 0;
    case S_NETWORK:
    case S_ALLOW_HOSTS:
        return check_network(spec, entry, err);
    case S_MOUNTS:
    case S_DOCKERFILE:
    case S_CA_CERTS:
        return check_path(spec, entry, err);
    default:
        return 0;
    }
}
