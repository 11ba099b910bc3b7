/*
 * Looks for what would make git on the host run a program, where no mount can prevent it: in a
 * repository that appears during a run, and among the files of git's own that a run must be able
 * to write. It follows `git help repository-layout`, and git's ways to a repository:
 *
 *   a .git, or a HEAD beside objects and refs    in the folder where git starts, or above it
 *   a gitlink in an index                        `git status` runs git in that folder
 *   modules/ and worktrees/ of a repository      used again by `git submodule` and `git worktree`
 *
 * A first survey lists the hazards that the user had before the run. Later ones act on the rest.
 */
#include "project/planning.h"

enum { SURVEY_MS = 2000, SETTLED_SECONDS = 2, DEPTH_LIMIT = 32 };

struct survey {
    const struct audit *audit;
    const struct host *host;
    const struct slot *slot;
    bool is_first, is_last;
    struct list before;  /* digests of the hazards that the first survey found */
    struct list visited; /* git directories and worktrees */
    struct list probes;  /* the paths at which a change calls for another survey */
    struct list hooks;   /* to be withheld */
    struct err err;      /* the first reason to end the run */
};

static void survey_folder(struct survey *survey, const char *dir);
static void survey_git_dir(struct survey *survey, const char *dir, const char *worktree);

static const char *note_of(const struct slot *slot, const char *name)
{
    return fmt("%s/backups/%s", slot->dir, name);
}

static struct err *first_err(struct survey *survey)
{
    return survey->err.message ? NEW(struct err) : &survey->err;
}

static bool is_new(struct survey *survey, struct list facts)
{
    if (survey->is_first)
        list_add(&survey->before, digest_of(facts));
    return !survey->is_first && !list_has(survey->before, digest_of(facts));
}

/* Returns false for a folder that has been looked at, or that the run cannot write. */
static bool visit(struct survey *survey, const char *dir, const char *as)
{
    if (!audit_can_write(survey->audit, dir) || list_has(survey->visited, fmt("%s %s", as, dir)))
        return false;
    if (survey->visited.len > (size_t)2 * MOUNT_LIMIT) {
        err_set(first_err(survey), "the project has too many repositories to watch");
        return false;
    }
    list_add(&survey->visited, fmt("%s %s", as, dir));
    return true;
}

/* For a file that nothing but a run would make. It leaves the project, and the run is ended. */
static void evict(struct survey *survey, const char *file)
{
    const char *kept = quarantine_move(file, quarantine_place(survey->host, file));

    err_set(first_err(survey), "%s appeared during the run, and can redirect git here", file);
    backups_log(survey->slot,
                &(struct err){.message = kept == file ? fmt("cannot move %s away", file)
                                                      : fmt("moved %s to %s", path_short(file),
                                                            path_short(kept)),
                              .hint = kept == file ? "remove it before you run git here" : NULL});
}

/* Reads a file by `reader`, which starts git, unless the slot has the result for this version. */
static struct list cached(struct survey *survey, const char *file,
                          struct list (*reader)(const char *file))
{
    const char *note = note_of(survey->slot, fmt("%s.read", digest_of(LIST(file))));
    const char *stamp = stamp_of_contents(file);
    struct list texts = json_texts(cJSON_Parse(file_peek(note)));
    struct stat info;

    if (texts.len > 0 && streq(texts.at[0], stamp))
        return list_of(texts.at + 1);
    /* A second write within the clock's tick would leave the stamp the same. */
    bool is_settled = stat(file, &info) == 0 && time(NULL) - info.st_ctime > SETTLED_SECONDS;
    struct list read = reader(file);
    texts = LIST(stamp);
    list_extend(&texts, read);
    if (is_settled && read.len > 0) /* nothing is also what a git that was killed gives */
        file_replace(note, cJSON_PrintUnformatted(json_list(texts)), &(struct err){0});
    return read;
}

/* Git writes through a symlink among its own files, and hangs on a FIFO there. */
static void survey_links(struct survey *survey, const char *dir, int depth)
{
    FOR_EACH_TEXT (name, dir_names_opened(dir)) {
        const char *path = path_join(dir, name);
        struct stat info;

        /* Git opens neither the locks of Emacs, nor the link by which `git init` tries the disk. */
        if (lstat(path, &info) < 0 || starts_with(name, ".#") ||
            (fnmatch("t??????", name, 0) == 0 && streq(link_text(path), "testing")))
            continue;
        if ((S_ISLNK(info.st_mode) || S_ISFIFO(info.st_mode)) &&
            !list_has(survey->audit->backed, path) && is_new(survey, LIST(path, link_text(path))))
            evict(survey, path);
        else if (S_ISDIR(info.st_mode) && depth < DEPTH_LIMIT &&
                 (depth > 0 || text_matches("refs logs reftable info rebase-* sequencer rr-cache",
                                            name, FNM_CASEFOLD)))
            survey_links(survey, path, depth + 1);
    }
}

static void survey_config(struct survey *survey, const char *file)
{
    struct list keys = {0}, kept = {0};
    struct stat info;

    list_add(&survey->probes, file);
    if (lstat(file, &info) < 0 || !S_ISREG(info.st_mode) || list_has(survey->audit->backed, file))
        return;
    if (info.st_size > FILE_SIZE_LIMIT) {
        if (is_new(survey, LIST(file, stamp_of_contents(file))))
            evict(survey, file);
        return;
    }
    FOR_EACH_TEXT (pair, cached(survey, file, git_config_pairs_in)) {
        if (!git_pair_is_hazard(pair, file) || !is_new(survey, LIST(file, pair))) {
            list_add(&kept, pair);
            continue;
        }
        list_add(&keys, git_pair_key(pair));
        if (streq(git_pair_key(pair), "core.fsmonitor")) /* a mere `git status` runs that one */
            err_set(first_err(survey),
                    "%s was set in %s during the run, and can make git run a "
                    "program here",
                    git_pair_key(pair), file);
    }
    if (keys.len > 0 &&
        withhold_settings(survey->host, survey->slot, file, keys, kept, first_err(survey)) < 0 &&
        survey->is_last)
        evict(survey, file);
}

/* `tracked` is the folder's path in its worktree, if git may have committed versions of it. */
static void survey_hooks(struct survey *survey, const char *dir, const char *tracked)
{
    list_add(&survey->probes, dir);
    dir = path_real(dir);
    if (!survey->audit->guards_hooks || !(survey->is_first || audit_can_write(survey->audit, dir)))
        return;
    FOR_EACH_TEXT (name, dir_names_opened(dir)) {
        const char *hook = path_join(dir, name);

        if (strchr(name, '.') || !(path_is_link(hook) || path_is_file(hook)) ||
            (!path_is_link(hook) && access(hook, X_OK) < 0) || hook_is_from_lfs(hook))
            continue;
        /* A hook that the user has in one repository is no hazard in another. */
        const char *id = version_id(hook, false);
        if (is_new(survey, path_is_link(hook) || !*id ? LIST(hook, stamp_of_contents(hook), id)
                                                      : LIST(name, id)) &&
            !(tracked && !path_is_link(hook) &&
              version_is_known(survey->host, survey->audit->root, path_join(tracked, name), hook)))
            list_add(&survey->hooks, hook);
    }
}

/* NULL for a file that cannot be read whole as a text. Git reads some files past a zero byte. */
static const char *whole_text(const char *file)
{
    struct buf bytes = {0};

    if (file_read(file, &bytes, &(struct err){0}) < 0 || strlen(bytes.data) < bytes.len)
        return NULL;
    return text_trim(bytes.data);
}

/*
 * An unfinished rebase has commands and a strategy, which `git rebase --continue` runs. The run's
 * own git needs them while it lasts, so they are looked at only before and after.
 */
static void survey_rebase(struct survey *survey, const char *dir)
{
    const char *todo = path_join(dir, "rebase-merge/git-rebase-todo");
    const char *draft = note_of(survey->slot, "todo"), *text = whole_text(todo);
    bool has_new = !text && path_is_file(todo);
    struct buf disarmed = {0};

    FOR_EACH_TEXT (line, list_lines(text)) {
        const char *word = text_before(line + strspn(line, " \t\r"), " \t\r");
        bool is_refused =
            (streq(word, "exec") || streq(word, "x")) && is_new(survey, LIST(todo, line));

        buf_fmt(&disarmed, "%s%s\n", is_refused ? "# " : "", line);
        has_new |= is_refused;
    }
    if (has_new && !survey->is_first &&
        (file_write(draft, buf_text(&disarmed), 0644, first_err(survey)) < 0 ||
         withhold_files(survey->host, survey->slot, LIST(todo), draft, first_err(survey)) < 0))
        evict(survey, todo);
    FOR_EACH_TEXT (
        file, LIST(path_join(dir, "rebase-merge/strategy"), path_join(dir, "sequencer/opts"))) {
        const char *choice = whole_text(file);

        /* With a slash in it, a strategy's name is a path to a program. */
        if (path_is_file(file) && (!choice || strchr(choice, '/')) &&
            is_new(survey, LIST(file, choice)))
            list_add(&survey->hooks, file);
    }
}

/*
 * Follows a .git or a commondir, whose `text` names a git directory. Git's own have no symlink on
 * the way, which could lead elsewhere for git than for dbox, nor name another of the run's mounts.
 */
static void survey_pointer(struct survey *survey, const char *file, const char *text,
                           const char *worktree)
{
    const struct audit *audit = survey->audit;
    const char *dir = path_real(text[0] == '/' ? text : fmt("%s/%s", path_parent(file), text));
    const char *named = path_absolute(path_parent(file), text);
    const char *below = path_below(audit->typed_root, named);
    bool is_inside = path_below(audit->root, dir);

    FOR_EACH_TEXT (guarded, audit->git_dirs)
        is_inside |= path_below(guarded, dir) != NULL;
    if ((!streq(dir, below ? path_join(audit->root, below) : named) || path_is_file(dir) ||
         (!is_inside && audit_can_write(audit, dir))) &&
        is_new(survey, LIST(file, text)))
        evict(survey, file);
    else
        survey_git_dir(survey, dir, worktree);
}

/* Reads a file as git reads a pointer: nothing but the line ends are trimmed. */
static const char *pointer_in(const char *file)
{
    struct buf bytes = {0};

    if (path_is_file(file))
        file_read(file, &bytes, &(struct err){0});
    while (bytes.len > 0 && strchr("\r\n", bytes.data[bytes.len - 1]))
        bytes.data[--bytes.len] = '\0';
    return buf_text(&bytes);
}

static bool is_git_dir(const char *dir)
{
    return path_exists(path_join(dir, "HEAD")) &&
           (path_exists(path_join(dir, "commondir")) || path_exists(path_join(dir, "objects")));
}

/* A submodule's name may have slashes, so its repository can lie at any depth. */
static void survey_modules(struct survey *survey, const char *dir, int depth)
{
    FOR_EACH_TEXT (name, depth < DEPTH_LIMIT ? dir_names_opened(dir) : (struct list){0}) {
        const char *inner = path_join(dir, name);

        if (path_is_link(inner)) {
            if (is_new(survey, LIST(inner, link_text(inner))))
                evict(survey, inner);
        } else if (is_git_dir(inner)) {
            survey_git_dir(survey, inner, NULL);
        } else {
            survey_modules(survey, inner, depth + 1);
        }
    }
}

static void survey_git_dir(struct survey *survey, const char *dir, const char *worktree)
{
    const char *commondir = path_join(dir, "commondir"), *index = path_join(dir, "index");

    if (visit(survey, dir, "repository")) {
        survey_links(survey, dir, 0);
        list_extend(&survey->probes, LIST(commondir, index));
        if (!list_has(survey->audit->git_dirs, dir)) {
            if (path_exists(commondir))
                survey_pointer(survey, commondir, pointer_in(commondir), NULL);
            survey_config(survey, path_join(dir, "config"));
            survey_config(survey, path_join(dir, "config.worktree"));
            survey_hooks(survey, path_join(dir, "hooks"), NULL);
        }
        if (survey->is_first || survey->is_last)
            survey_rebase(survey, dir);
        survey_modules(survey, path_join(dir, "modules"), 0);
        survey_modules(survey, path_join(dir, "worktrees"), 0);
    }
    FOR_EACH_TEXT (path, worktree && path_is_file(index) ? cached(survey, index, index_gitlinks)
                                                         : (struct list){0})
        survey_folder(survey, path_real(path_join(worktree, path)));
}

/* Looks at a folder in which git may start. */
static void survey_folder(struct survey *survey, const char *dir)
{
    const char *dot_git = path_join(dir, ".git"), *hooks_path = survey->audit->hooks_path;

    if (!visit(survey, dir, "folder"))
        return;
    list_extend(&survey->probes, LIST(path_join(dir, "HEAD"), path_join(dot_git, "HEAD")));
    if (is_git_dir(dir))
        survey_git_dir(survey, dir, NULL);
    if (path_is_link(dot_git))
        survey_pointer(survey, dot_git, link_text(dot_git), dir);
    else if (path_is_dir(dot_git))
        survey_git_dir(survey, dot_git, dir);
    else if (starts_with(pointer_in(dot_git), "gitdir: "))
        survey_pointer(survey, dot_git, pointer_in(dot_git) + strlen("gitdir: "), dir);
    if (hooks_path && path_exists(dot_git) && !list_has(survey->audit->worktrees, dir))
        survey_hooks(survey, path_absolute(dir, hooks_path), hooks_path);
}

static void survey_all(struct survey *survey, struct list folders)
{
    const struct audit *audit = survey->audit;

    FOR_EACH_TEXT (dir, audit->git_dirs)
        survey_git_dir(survey, dir, NULL);
    FOR_EACH_TEXT (dir, audit->folders)
        survey_folder(survey, dir);
    FOR_EACH_TEXT (dir, folders)
        survey_folder(survey, dir);
    if (withhold_files(survey->host, survey->slot, survey->hooks, NULL, first_err(survey)) < 0)
        FOR_EACH_TEXT (hook, survey->hooks)
            if (path_exists(hook))
                evict(survey, hook);
    list_sort_unique(&survey->probes);
    file_replace(note_of(survey->slot, "probes"), cJSON_PrintUnformatted(json_list(survey->probes)),
                 &(struct err){0});
}

/* Takes all that is there now for the user's. */
int hazards_accept(const struct audit *audit, const struct slot *slot, struct err *err)
{
    struct survey survey = {.audit = audit, .slot = slot, .is_first = true};

    if (!audit->root)
        return 0;
    if (audit->templates)
        survey_hooks(&survey, path_join(audit->templates, "hooks"), NULL);
    survey_all(&survey, (struct list){0});
    if (survey.err.message)
        return fail(err, "%s", survey.err.message);
    return file_replace(note_of(slot, "hazards"), list_join(survey.before, "\n"), err);
}

/* A text that changes when a survey is due: at once for the likely places, else every few seconds.
 */
const char *hazards_stamp(const struct audit *audit, const struct slot *slot)
{
    struct list stamps = LIST(fmt("%jd", (intmax_t)(audit->root ? clock_ms() / SURVEY_MS : 0)));

    FOR_EACH_TEXT (path, audit->absent)
        list_add(&stamps, path_exists(path) ? path : "");
    FOR_EACH_TEXT (path, json_texts(cJSON_Parse(file_peek(note_of(slot, "probes")))))
        list_add(&stamps, stamp_of_contents(path));
    return digest_of(stamps);
}

/* Removes the hazards that have appeared, and fails if the run is to be ended for one. */
int hazards_remove(const struct audit *audit, const struct host *host, const struct slot *slot,
                   bool is_last, struct err *err)
{
    const char *before = file_peek(note_of(slot, "hazards"));
    struct survey survey = {.audit = audit,
                            .host = host,
                            .slot = slot,
                            .is_last = is_last,
                            .before = list_lines(before)};

    FOR_EACH_TEXT (path, audit->absent)
        if (path_exists(path))
            evict(&survey, path_join(path_real(path_parent(path)), path_name(path)));
    if (audit->root && before)
        survey_all(&survey, audit->nests ? nested_repositories(audit->root) : (struct list){0});
    return survey.err.message ? fail(err, "%s", survey.err.message) : 0;
}
