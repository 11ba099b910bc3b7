/* Carries over what a process inherits on the host, where that is no secret and changes results. */
#include "run/run.h"

#define ZONES "/usr/share/zoneinfo/"
#define NPMRC CONTAINER_HOME "/.npmrc"
#define PIP_CONF CONTAINER_HOME "/.config/pip/pip.conf"

static const char plain_variables[] =
    "TERM COLORTERM NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE LESS CI SOURCE_DATE_EPOCH EMAIL "
    "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL "
    "GIT_COMMITTER_DATE";
static const char program_variables[] =
    "EDITOR VISUAL PAGER MANPAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER";
static const char locale_variables[] =
    "LANG LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME";

static const char *assignment(const char *name, const char *value)
{
    return fmt("%s=%s", name, value);
}

static void add_variables(struct exec_steps *variables)
{
    exec_step_add(variables, STEP_DEFAULT, "LOGNAME=devuser");
    exec_step_add_if(variables, LIST("/bin/bash"), STEP_DEFAULT, "SHELL=/bin/bash");
    exec_step_add(variables, STEP_DEFAULT, "SHELL=/bin/sh");
    FOR_EACH_TEXT (name, list_split(plain_variables, " "))
        if (env_value(name))
            exec_step_add(variables, STEP_SET, assignment(name, env_value(name)));
    FOR_EACH_TEXT (name, list_split(program_variables, " "))
        if (env_value(name) && !holds_credential(env_value(name)))
            step_add_for_program(variables, STEP_SET, env_value(name), assignment, name);
}

/* A locale that the image lacks would mean ASCII, and a warning from every shell. */
static void add_locale(struct exec_steps *variables)
{
    exec_step_add(variables, STEP_DEFAULT, "LANG=C.UTF-8");
    FOR_EACH_TEXT (name, list_split(locale_variables, " ")) {
        const char *value = env_value(name);
        struct list needs = {0};

        if (!value)
            continue;
        bool is_utf8 = ends_with(text_upper(value), ".UTF-8");
        if (!list_has(LIST("C", "POSIX", "C.UTF-8"), value))
            needs = LIST(fmt("/usr/lib/locale/%.*s%s", (int)strlen(value) - (is_utf8 ? 6 : 0),
                             value, is_utf8 ? ".utf8" : ""));
        exec_step_add_if(variables, needs, STEP_SET, assignment(name, value));
    }
}

/* Such as "Asia/Tokyo", or NULL. */
static const char *zone_name(const char *file)
{
    const char *name = strstr(link_text(file), "zoneinfo/");

    name = name ? name : strstr(file, "zoneinfo/");
    return name ? name + strlen("zoneinfo/") : NULL;
}

/* Node and Java know a zone only by its name, so the file is just for an image that lacks it. */
static int add_time_zone(const struct slot *slot, struct exec_steps *variables, struct err *err)
{
    const char *chosen = env_value("TZ"),
               *given = chosen ? chosen + (*chosen == ':') : "/etc/localtime";
    const char *file = path_absolute(ZONES, given), *name = *given == '/' ? zone_name(file) : given;
    struct buf bytes = {0};
    bool is_zone =
        file_read(file, &bytes, &(struct err){0}) == 0 && starts_with(buf_text(&bytes), "TZif");
    bool is_utc = is_zone && bytes.len > 6 && streq(bytes.data + bytes.len - 6, "\nUTC0\n");

    if (!is_zone || is_utc) {
        if (chosen)
            exec_step_add(variables, STEP_SET, assignment("TZ", chosen));
        return 0;
    }
    exec_step_add(variables, STEP_SET, fmt("TZ=:%s/localtime", slot->inside));
    if (name && !ends_with(name, "UTC"))
        exec_step_add_if(variables, LIST(fmt(ZONES "%s", name)), STEP_SET, assignment("TZ", name));
    return file_write_bytes(path_join(slot->sandbox, "localtime"), bytes, 0644, err);
}

/* Adds the soft limits that `ulimits` does not set. */
static void add_limits(const struct spec *spec, struct list *soft_limits)
{
    struct rlimit limit;

    for (const struct exec_limit *known = exec_limits; known->name; known++)
        if (!spec_entry(spec, S_ULIMITS, known->name) && getrlimit(known->resource, &limit) == 0)
            list_add(soft_limits, fmt("%s %ju", known->name,
                                      limit.rlim_cur == RLIM_INFINITY ? UINTMAX_MAX
                                                                      : (uintmax_t)limit.rlim_cur));
}

int inherit_process(const struct spec *spec, const struct slot *slot, struct exec_setup *setup,
                    struct err *err)
{
    setup->umask = fmt("%o", (unsigned)file_umask());
    add_limits(spec, &setup->limits);
    add_variables(&setup->variables);
    add_locale(&setup->variables);
    return add_time_zone(slot, &setup->variables, err);
}

/*
 * Leaves out paths of the host. A mirror stays only if it can work as it does on the host: without
 * a login, and over a network that lets the run reach it.
 */
static bool can_carry(const char *line, bool keeps_addresses)
{
    const char *value = strpbrk(line, "=:") ? text_trim(strpbrk(line, "=:") + 1) : "";

    if (holds_credential(line) || strstr(line, "_auth") || strstr(line, "${") ||
        starts_with(text_trim(line), "//"))
        return false;
    if (strstr(line, "://"))
        return keeps_addresses && !holds_token_in_path(line) && !strstr(line, "localhost") &&
               !strstr(line, "127.0.0.1");
    return !strchr("/~", *value) || !*value;
}

/*
 * The first of `candidates` that exists, without its logins; NULL if the run gets no such file.
 * `entry` is the one of allow_hosts that lets a restricted run reach a mirror that the file names.
 */
static const char *package_settings(const struct view *view, struct list candidates,
                                    const char *target, const char *entry)
{
    const struct spec *spec = view->spec;
    const char *text = NULL;
    bool is_reachable = !streq(spec_text(spec, S_NETWORK), "none");
    struct buf kept = {0};

    /* A tool that can write the home could make these lead to a masked file. */
    if (view_place_of(view, path_real(spec->host.home)) || mounts_holding(&view->mounts, target))
        return NULL;
    FOR_EACH_TEXT (path, candidates) {
        if (text || !path_is_file(path))
            continue;
        file_read_text(path, &text, &(struct err){0});
        if (spec_is_restricted(spec))
            is_reachable = spec_entry(spec, S_ALLOW_HOSTS, entry) != NULL;
        /* An address here opens the network, so a run must not be able to choose it. */
        if (spec_is_restricted(spec) || spec_is_internet(spec))
            is_reachable = is_reachable && !view_can_write(view, path);
    }
    if (!text)
        return NULL;
    bool keeps_addresses = is_reachable && !strstr(text, "_auth") && !holds_credential(text);
    /* Without a scope's registry, npm would install a stranger's package of the same name. */
    FOR_EACH_TEXT (line, list_lines(text))
        if (can_carry(line, keeps_addresses || (is_reachable && *text_trim(line) == '@')))
            buf_fmt(&kept, "%s\n", line);
    return buf_text(&kept);
}

const char *inherit_npmrc(const struct view *view)
{
    return package_settings(view, LIST(path_join(view->spec->host.home, ".npmrc")), NPMRC, "@npm");
}

const char *inherit_pip_conf(const struct view *view)
{
    const char *home = view->spec->host.home, *xdg = env_value("XDG_CONFIG_HOME");
    struct list candidates = LIST(path_join(xdg ? xdg : path_join(home, ".config"), "pip/pip.conf"),
                                  path_join(home, "Library/Application Support/pip/pip.conf"),
                                  path_join(home, ".pip/pip.conf"));

    return package_settings(view, candidates, PIP_CONF, "@pypi");
}

static void add_file(struct exec_steps *files, const char *target, const char *text)
{
    if (!text)
        return;
    exec_step_add(files, STEP_NEW_FILE, target);
    exec_step_add(files, STEP_TEXT, text);
}

/* The keys of the ssh servers that a restricted network allows, so that ssh has no need to ask. */
static void add_known_hosts(const struct view *view, struct exec_steps *files)
{
    const char *known = path_join(view->spec->host.home, ".ssh/known_hosts");
    const char *target = CONTAINER_HOME "/.ssh/known_hosts";
    struct buf lines = {0};

    if (!spec_is_restricted(view->spec) || !path_is_file(known) ||
        mounts_holding(&view->mounts, target))
        return;
    FOR_EACH_VALUE (entry, view->spec, S_ALLOW_HOSTS) {
        struct buf found = {0};

        if (ends_with(entry->key, ":22") &&
            process_query(LIST("ssh-keygen", "-f", known, "-F", text_before(entry->key, ":")),
                          &found, &(struct err){0}) == 0)
            buf_str(&lines, buf_text(&found));
    }
    if (lines.len > 0)
        add_file(files, target, lines.data);
}

void inherit_home_files(const struct view *view, struct exec_steps *files)
{
    add_file(files, NPMRC, inherit_npmrc(view));
    add_file(files, PIP_CONF, inherit_pip_conf(view));
    add_known_hosts(view, files);
}
