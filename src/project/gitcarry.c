/*
 * Carries git's settings into the container, with their includes resolved. The system's and the
 * user's become a writable ~/.gitconfig, and the repository's become the private copy of its
 * config.
 */
#include "project/planning.h"

#include <pwd.h>

#define FALLBACK_CONFIG "/tmp/dbox-gitconfig"
enum { FOLDER_DEPTH = 3, FILE_LIMIT = 200 };

struct carrier {
    const struct view *view;
    const struct slot *slot;
    struct exec_steps *steps; /* that write the config files */
    struct signing signing;
    int files, names;
    bool is_by_line; /* the file at hand is a list of patterns */
    bool failed;
    struct err *err;
};

/* True if a run may have written `path`. Such a file must not choose what the host copies in. */
static bool is_in_project(const struct carrier *carrier, const char *path)
{
    const struct host *host = &carrier->view->spec->host;

    if (host_private_dir_in(host, host->repo) && !view_sees_project(carrier->view))
        return false;
    return path_below(host->repo, path) || path_below(path_real(host->repo), path_real(path));
}

/* Without its whole list of ignores, git would add the very files that the user keeps out. */
static struct buf without_credentials(struct buf patterns)
{
    struct buf kept = {0};

    FOR_EACH_TEXT (line, list_lines(buf_text(&patterns)))
        buf_fmt(&kept, "%s\n", holds_credential(line) ? "" : line);
    return kept;
}

/* Copies a file to `name` in the slot's /sandbox, or warns that it is left out. */
static void stage_file(struct carrier *carrier, const char *from, const char *name)
{
    const char *to = path_join(carrier->slot->sandbox, name);
    struct buf bytes = {0};
    struct err warning = {.message = fmt("git in the container goes without %s", from)};

    if (++carrier->files > FILE_LIMIT || file_read(from, &bytes, &(struct err){0}) < 0)
        warning.hint = "it is unreadable, or past the limit of 200 files of 1 MiB";
    else if (carrier->is_by_line && holds_credential(buf_text(&bytes)) &&
             !holds_key(buf_text(&bytes)))
        bytes = without_credentials(bytes);
    else if (holds_credential(buf_text(&bytes)))
        warning.hint = "it seems to hold a credential";
    /* A hook may be a check that the user counts on, so a missing one is reported at every run. */
    if (warning.hint && access(from, X_OK) == 0 && carrier->view->git_dir)
        report_warning(&warning);
    else if (warning.hint)
        warn_once(carrier->view->spec->host.state, warning.message, warning.hint);
    else if (!carrier->failed)
        carrier->failed =
            dir_make(path_parent(to), 0755, carrier->err) < 0 ||
            file_write_bytes(to, bytes, access(from, X_OK) == 0 ? 0755 : 0644, carrier->err) < 0;
}

/*
 * Copies a file or a folder. Symlinks are followed, as these often point into a dotfiles
 * repository.
 */
static void stage(struct carrier *carrier, const char *from, const char *name, int depth)
{
    if (path_is_file(from) && !is_in_project(carrier, from))
        stage_file(carrier, from, name);
    FOR_EACH_TEXT (entry, depth < FOLDER_DEPTH ? dir_names(from) : (struct list){0})
        if (!ends_with(entry, ".sample") && entry[0] != '.')
            stage(carrier, path_join(from, entry), path_join(name, entry), depth + 1);
}

/* Copies in the file that a setting names, and returns the setting's value for the container. */
static const char *carry_file(struct carrier *carrier, const char *key, const char *value)
{
    const char *path = host_expand_home(&carrier->view->spec->host, value);
    const char *name = fmt("git/%d/%s", ++carrier->names, path_name(path));

    if (path[0] != '/' || !path_exists(path))
        return value;
    const char *place = view_place_of(carrier->view, path_real(path));
    if (is_in_project(carrier, path))
        return place ? place : value;
    carrier->is_by_line = streq(key, "core.excludesfile") || streq(key, "core.attributesfile");
    stage(carrier, path, name, 0);
    return path_join(carrier->slot->inside, name);
}

static void add_setting(struct carrier *carrier, const char *key, const char *value)
{
    exec_step_add(carrier->steps, STEP_TEXT, git_config_line(key, value));
}

static void add_file(struct carrier *carrier, const char *key, const char *path)
{
    add_setting(carrier, key, carry_file(carrier, key, path));
}

/* Adds a setting whose value is a command, on condition that the image has the program. */
static void add_program(struct carrier *carrier, const char *key, const char *command)
{
    bool is_helper = ends_with(key, ".helper") && !strchr("!/", *command);
    const char *helper = text_before(command, " ");

    /* A filter is always set: without it git would silently store the file unfiltered. */
    if (starts_with(key, "filter.")) {
        add_setting(carrier, key, command_by_name(command));
        if (starts_with(key, "filter.lfs."))
            add_setting(carrier, "filter.lfs.required", "true");
    }
    if (is_helper && !list_has(LIST("store", "cache"), helper))
        exec_step_add_if(carrier->steps, LIST(fmt("git-credential-%s", helper)), STEP_TEXT,
                         git_config_line(key, command));
    else if (is_helper || (starts_with(key, "pager.") &&
                           list_has(LIST("TRUE", "FALSE", "YES", "NO", "ON", "OFF", "1", "0"),
                                    text_upper(command))))
        add_setting(carrier, key, command);
    else if (!ends_with(key, ".helper") || *command != '/')
        step_add_for_program(carrier->steps, STEP_TEXT, command, git_config_line, key);
    else /* a helper's bare name would get a prefix */
        step_add_for_program(carrier->steps, STEP_TEXT, fmt("!%s", command), git_config_line, key);
}

/*
 * True if a setting must stay on the host. Only git's own keys pass, because other programs keep
 * tokens in git's config under names that dbox cannot know.
 */
static bool is_withheld(const struct carrier *carrier, size_t index, struct list included)
{
    const struct git_config *git = &carrier->view->git;
    const char *key = git->keys.at[index];
    bool is_included = list_has(included, path_name(git->files.at[index]));

    /* The repository's own file is part of the project, and the tool has always seen it. */
    if (!is_included && streq(git->scopes.at[index], "local"))
        return false;
    return !git_key_is_gits_own(key) || git_key_holds_credential(key, git->values.at[index]);
}

static void carry_setting(struct carrier *carrier, size_t index, bool is_local)
{
    const struct git_config *git = &carrier->view->git;
    const char *key = git->keys.at[index], *value = git->values.at[index];
    enum key_kind kind = git_key_kind(key);

    if (kind == KEY_SIGNING || streq(key, "user.signingkey"))
        signing_carry(&carrier->signing, carrier->steps, key, value);
    else if (kind == KEY_PROGRAM)
        add_program(carrier, key, value);
    else if (kind == KEY_FILE && !is_local && !is_in_project(carrier, git->files.at[index]))
        add_file(carrier, key, value);
    else if (kind != KEY_LEFT_OUT)
        add_setting(carrier, key, value);
}

static void carry_scope(struct carrier *carrier, bool is_local)
{
    const struct git_config *git = &carrier->view->git;
    struct list included = {0};

    for (size_t i = 0; i < git->keys.len; i++) {
        const char *scope = git->scopes.at[i];

        if (starts_with(git->keys.at[i], "include"))
            list_add(&included, path_name(git->values.at[i]));
        if (streq(scope, "local") == is_local && !streq(scope, "worktree") &&
            !is_withheld(carrier, i, included))
            carry_setting(carrier, i, is_local);
    }
}

static const char *turned_off(const char *key, const char *command)
{
    (void)command;
    return git_config_line(key, "false");
}

/*
 * Git passes over a filter that fails, and stores what that was to strip or encrypt. So a filter
 * is required, unless the image has its program. A required one must work both ways.
 */
static void require_filters(struct carrier *carrier)
{
    const struct git_config *git = &carrier->view->git;

    for (size_t i = 0; i < git->keys.len; i++) {
        const char *key = git->keys.at[i], *command = git->values.at[i];

        if (!text_matches("filter.?*.clean filter.?*.process", key, 0) || !*command)
            continue;
        const char *filter = text_copy(key, (size_t)(strrchr(key, '.') - key));
        const char *required = fmt("%s.required", filter), *smudge = fmt("%s.smudge", filter);
        if (git_config_value(git, required) || streq(filter, "filter.lfs"))
            continue;
        if (ends_with(key, ".clean") && !git_config_value(git, smudge))
            add_setting(carrier, smudge, "cat");
        add_setting(carrier, required, "true");
        step_add_for_program(carrier->steps, STEP_TEXT, command, turned_off, required);
    }
}

/* Carries what git uses without a setting: two files in the XDG folder, and the account's name. */
static void carry_defaults(struct carrier *carrier)
{
    const struct view *view = carrier->view;
    const char *xdg = env_value("XDG_CONFIG_HOME");
    const char *dir = path_join(xdg ? xdg : path_join(view->spec->host.home, ".config"), "git");
    const char *ignore = path_join(dir, "ignore"), *attributes = path_join(dir, "attributes");

    if (!git_config_value(&view->git, "core.excludesfile") && path_is_file(ignore))
        add_file(carrier, "core.excludesfile", ignore);
    if (!git_config_value(&view->git, "core.attributesfile") && path_is_file(attributes))
        add_file(carrier, "core.attributesfile", attributes);
    if (git_config_value(&view->git, "user.name") || !git_config_value(&view->git, "user.email"))
        return;
    const struct passwd *user = getpwuid(getuid());
    if (user && user->pw_gecos && strcspn(user->pw_gecos, ",") > 0)
        add_setting(carrier, "user.name", text_before(user->pw_gecos, ","));
}

int git_carry(const struct view *view, const struct slot *slot, struct exec_setup *setup,
              struct err *err)
{
    struct carrier carrier = {.view = view,
                              .slot = slot,
                              .steps = &setup->files,
                              .signing = signing_plan(view, &setup->variables),
                              .err = err};
    const char *global = CONTAINER_HOME "/.gitconfig";
    const struct mount *users = mounts_holding(&view->mounts, global);

    /* A file that the user has mounted there wins. A mounted home is not written to. */
    if (!users || !streq(users->target, global)) {
        exec_step_add(&setup->files, STEP_FILE, users ? FALLBACK_CONFIG : global);
        size_t without_settings = setup->files.len;

        carry_defaults(&carrier);
        require_filters(&carrier);
        carry_scope(&carrier, false);
        if (setup->files.len == without_settings)
            setup->files.len--; /* an empty file would replace the image's own */
        else if (users)
            exec_step_add(&setup->variables, STEP_DEFAULT, "GIT_CONFIG_GLOBAL=" FALLBACK_CONFIG);
    }
    if (view->audit.config_copy.len > 0) {
        exec_step_add(&setup->files, STEP_NEW_FILE, CONFIG_COPY_TARGET);
        carry_scope(&carrier, true);
    }
    return carrier.failed ? -1 : 0;
}
