/* Checks that need the whole spec or the disk. They run before dbox creates anything. */
#include "config/config.h"

static int check_project_mount(const struct spec *spec, const struct mount *mount, struct err *err)
{
    const char *held = host_private_dir_in(&spec->host, mount->source);

    if (!held || spec_number(spec, S_ALLOW_HOME) != 0)
        return 0;
    err_set(err, "refusing to mount %s: it holds %s", mount->source, held);
    return with_hint(err, "run from a project's directory, or %s",
                     spec->is_companion ? "write in that tool's tool.lua: allow_home = true"
                                        : ADD_FLAG "--set allow_home=true");
}

/*
 * Refuses a source in the project that leads out of it: a tool could plant such a symlink to get
 * more of the host mounted in its next run.
 */
static int check_stays_in_project(const struct spec *spec, const struct mount *mount,
                                  struct err *err)
{
    const struct host *host = &spec->host;
    const char *real = path_real(mount->source), *root = path_real(host->repo);
    bool is_named_inside = path_below(host->repo, mount->source) ||
                           path_below(root, mount->source) || path_below(host->cwd, mount->source);

    if (!is_named_inside || path_below(root, real) || host_private_dir_in(host, host->repo) ||
        path_below(host->tree, host->repo))
        return 0;
    err_set(err, "%s is a symlink that leads out of the project, to %s", mount->source, real);
    return with_hint(err, "if that is meant, map %s by its own name", real);
}

static int check_mount(const struct spec *spec, const struct mount *mount, bool check_cwd,
                       struct err *err)
{
    const char *source = mount->source, *existing = path_existing(source);
    bool is_project = mount->entry->value->is_project;

    if (mount->entry->value->copies && access(source, F_OK) < 0)
        return 0; /* the copy is then empty */
    if (is_project && check_cwd && check_project_mount(spec, mount, err) < 0)
        return -1;
    if ((streq(mount->target, "/") && (check_cwd || !is_project)) || streq(mount->target, SANDBOX))
        return fail(err, "nothing can be mounted on %s", mount->target);
    if (strchr(mount->target, '\n') && path_below(CONTAINER_HOME, mount->target))
        return fail(err, "a target in the container's home cannot have a line break");
    if (mount_is_volume(*mount) && !starts_with(mount->target, CONTAINER_HOME "/"))
        return fail(err, "a volume's target must be below ~, or it would belong to root");
    if (path_is_link(existing) && access(existing, F_OK) < 0)
        return fail(err, "%s is a symlink that leads nowhere", existing);
    if (existing != source && !path_is_dir(existing))
        return fail(err, "cannot create %s: %s is not a directory", source, existing);
    if (existing == source && (mount->kind == V_FILE) == path_is_dir(source)) {
        err_set(err, "%s is %sa directory", source, mount->kind == V_FILE ? "" : "not ");
        return with_hint(err, "map it with %s",
                         mount->kind == V_FILE ? "d: or dir()" : "f: or file()");
    }
    return is_project ? 0 : check_stays_in_project(spec, mount, err);
}

static void check_mounts(struct spec *spec, bool check_cwd)
{
    struct list targets = spec_keys(spec, S_MOUNTS);
    struct err err;

    if (targets.len > MOUNT_LIMIT) {
        err_set(&err, "past the limit of %d mounts", MOUNT_LIMIT);
        spec_error(spec, &err, spec_entry(spec, S_MOUNTS, targets.at[MOUNT_LIMIT])->origin);
        return;
    }
    struct mounts mounts = spec_mounts(spec);
    FOR_EACH_MOUNT (mount, mounts)
        if (check_mount(spec, mount, check_cwd, &err) < 0)
            spec_error(spec, &err, mount->origin);
}

/* Checks that the file which a setting names is readable and contains `must_hold`. */
static void check_file(struct spec *spec, enum setting_id id, const char *must_hold)
{
    const struct entry *entry = spec_entry(spec, id, "");
    const char *text;
    struct err err;

    if (!entry || (path_below(spec->tool.profile_dir, entry->value->text) &&
                   !path_exists(spec->tool.profile_dir)))
        return; /* the file comes with the profile */
    if (file_read_text(entry->value->text, &text, &err) < 0) {
        spec_error(spec, &err, err.origin.file ? err.origin : entry->origin);
    } else if (!strcasestr(text, must_hold)) {
        err_set(&err, "%s: %s has no %s line", settings[id].name, entry->value->text, must_hold);
        spec_error(spec, &err, entry->origin);
    }
}

/*
 * Refuses {a,b} and a leading !. Shells and .gitignore know them, but here they would match
 * nothing, and so guard nothing.
 */
static void check_patterns(struct spec *spec, enum setting_id id)
{
    struct err err;

    FOR_EACH_VALUE (entry, spec, id) {
        if (entry->key[0] != '!' && fnmatch("*{*,*}*", entry->key, 0) != 0)
            continue;
        err_set(&err, "%s: '%s': patterns have no {a,b} and no leading !", settings[id].name,
                entry->key);
        err.hint = "list each path, or use *, ?, [ab] and **";
        spec_error(spec, &err, entry->origin);
    }
}

static void check_commands(struct spec *spec)
{
    const struct entry *choice = spec_entry(spec, S_COMMAND_CONTAINER, "");
    struct err err;

    if (!spec_entry(spec, S_COMMAND, "") && !spec_entry(spec, S_SERVICE, "")) {
        err_set(&err, "the tool '%s' has nothing to run", spec->tool.name);
        err.hint = fmt("add a tool.sh, or in tool.lua: %s", settings[S_COMMAND].example);
        spec_error(spec, &err, (struct origin){spec->tool.dir, 0});
    }
    /* A global command_container applies only to the tools that have a service. */
    if (choice && choice->layer > L_GLOBAL && streq(choice->value->text, "service") &&
        !spec_entry(spec, S_SERVICE, "")) {
        err_set(&err, "command_container is service, but '%s' has no service", spec->tool.name);
        spec_error(spec, &err, choice->origin);
    }
}

/* Refuses a sidecar or companion on the host's network, where any user could reach its ports. */
static void check_host_network(struct spec *spec)
{
    const struct entry *network = spec_entry(spec, S_NETWORK, "");
    bool has_companions = spec->mode == MODE_COMMAND && spec_keys(spec, S_WITH).len > 0;
    struct err err;

    if (!network || !streq(network->value->text, "host") ||
        !(has_companions || spec_hides_keys(spec)))
        return;
    err_set(&err, "%s needs a localhost of the run's own, which the host's network is not",
            has_companions ? "`with`" : "a secret with hosts");
    err.hint = "use internet or restricted, with allow_localhost for ports of this machine";
    spec_error(spec, &err, network->origin);
}

/* At a terminal dbox has asked. A tool that keeps a history is one that is meant to use git. */
static void check_subfolder(struct spec *spec)
{
    if (spec_last_write(spec, S_REPOSITORY, "") || spec_number(spec, S_SNAPSHOT) == 0 ||
        !spec_could_mount_repository(spec))
        return;
    struct err err = {
        .message = fmt("git will not work in this run, which sees only a part of the repository %s",
                       path_short(spec->host.repo)),
        .hint = "to mount all of it, " ADD_FLAG "--set repository=true\n"
                "`false` says that you know"};
    spec_problem(spec, &err, true);
}

/* With check_cwd false, skips the checks that fail only because of the current directory. */
void spec_check(struct spec *spec, bool check_cwd)
{
    if (spec->error_count == 0)
        check_commands(spec);
    check_file(spec, S_DOCKERFILE, "FROM");
    check_file(spec, S_CA_CERTS, "BEGIN CERTIFICATE");
    check_patterns(spec, S_MASK);
    check_patterns(spec, S_PROTECT);
    check_patterns(spec, S_REVIEW);
    check_mounts(spec, check_cwd);
    check_host_network(spec);
    if (check_cwd && spec->error_count == 0)
        check_subfolder(spec);
}
