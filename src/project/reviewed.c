/* Finds the files that the patterns of `review` name, and the changes to them that need no yes. */
#include "project/planning.h"

enum { LINK_LIMIT = 8 };

/* Returns the patterns of a setting, made relative to the project's root. */
struct list patterns_from_root(const struct spec *spec, enum setting_id setting)
{
    const char *root = path_real(spec->host.repo);
    struct list keys = spec_keys(spec, setting), patterns = {0};

    FOR_EACH_TEXT (start, glob_roots(spec))
        FOR_EACH_TEXT (key, path_below(root, start) ? keys : (struct list){0})
            list_add(&patterns, streq(root, start) ? key : path_join(path_below(root, start), key));
    return patterns;
}

/* Adds what is left of a pattern below `name`. That is "" once all of it has matched. */
static void step_one(const char *pattern, const char *name, struct list *rests)
{
    const char *part = text_before(pattern, "/");
    const char *rest = pattern + strlen(part) + strspn(pattern + strlen(part), "/");

    if (streq(part, "**")) {
        if (!streq(name, ".git"))
            list_add(rests, pattern);
        step_one(rest, name, rests);
    } else if (!*part || streq(part, name) || fnmatch(part, name, FNM_CASEFOLD) == 0) {
        list_add(rests, rest);
    }
}

/* Any spelling matches, since the file system may open each of them for the plain one. */
static struct list step(struct list patterns, const char *name)
{
    struct list rests = {0};

    FOR_EACH_TEXT (pattern, patterns)
        step_one(pattern, name, &rests);
    FOR_EACH_TEXT (pattern, text_is_ascii(name) ? (struct list){0} : patterns)
        step_one(pattern, spelling_folded(name), &rests);
    list_sort_unique(&rests);
    return rests;
}

/* True if a symlink could lead to a match. What `**` finds behind one, it finds in its own place.
 */
static bool leads_on(struct list rests)
{
    FOR_EACH_TEXT (rest, rests)
        if (!starts_with(rest, "**"))
            return true;
    return false;
}

/* True if a pattern names the path or a folder above it. A symlink may also lead to a match. */
bool review_covers(struct list patterns, const char *path, bool is_link)
{
    FOR_EACH_TEXT (name, list_split(path, "/"))
        patterns = step(patterns, name);
    return is_link ? leads_on(patterns) : list_has(patterns, "");
}

/* Lists a folder, even if a run has made it one that programs can search but not list. */
struct list dir_names_opened(const char *dir)
{
    struct stat info;

    if (lstat(dir, &info) == 0 && S_ISDIR(info.st_mode) &&
        (info.st_mode & (S_IRUSR | S_IXUSR)) == S_IXUSR)
        chmod(dir, (info.st_mode & 07777) | S_IRUSR);
    return dir_names(dir);
}

/* The folder is flat, so that no copy of a symlink can lead another copy astray. */
const char *review_original(const char *originals, const char *path)
{
    return path_join(originals, digest_of(LIST(path)));
}

struct search {
    const char *root, *originals;
    struct list files;
    struct list beyond; /* patterns for what lies behind the symlinks that were met */
};

/* A symlink that a run has made is not followed: the files behind it may be ordinary ones. */
static void follow(struct search *search, const char *path, struct list rests)
{
    const char *link = path_join(search->root, path);
    const char *target = path_below(search->root, link_target(link));

    if (!target)
        target = path_below(search->root, path_real(link));
    if (!target || !*target ||
        (search->originals && !files_are_equal(link, review_original(search->originals, path))))
        return;
    FOR_EACH_TEXT (rest, rests)
        list_add(&search->beyond, *rest ? path_join(target, rest) : target);
}

static void walk(struct search *search, const char *path, struct list patterns)
{
    const char *file = path_join(search->root, path);
    struct stat info;

    if (patterns.len == 0 || lstat(file, &info) < 0)
        return;
    if (S_ISREG(info.st_mode) && (info.st_mode & (S_IRUSR | S_IXUSR)) == S_IXUSR)
        chmod(file, (info.st_mode & 0777) | S_IRUSR); /* it could be run without being read */
    if (S_ISLNK(info.st_mode) && leads_on(patterns)) {
        list_add(&search->files, path);
        follow(search, path, patterns);
    } else if (S_ISREG(info.st_mode) && list_has(patterns, "") && access(file, R_OK) == 0) {
        list_add(&search->files, path);
    } else if (S_ISDIR(info.st_mode)) {
        FOR_EACH_TEXT (name, dir_names_opened(file))
            if (!streq(name, ".git"))
                walk(search, *path ? path_join(path, name) : name, step(patterns, name));
    }
}

/*
 * Lists the files and symlinks that match, relative to `root`, and those in the project to which
 * the symlinks lead. With `originals`, only a symlink that is as it was there is followed.
 */
struct list review_files(const char *root, struct list patterns, const char *originals)
{
    struct search search = {.root = root, .originals = originals, .beyond = patterns};

    for (int links = 0; links <= LINK_LIMIT && search.beyond.len > 0; links++) {
        patterns = search.beyond;
        search.beyond = (struct list){0};
        walk(&search, "", patterns);
    }
    list_sort_unique(&search.files);
    return search.files;
}

/* What Claude saves when the user makes a choice in its menus. None of it names a program. */
static const char claudes_choices[] =
    "$schema model outputStyle language theme effortLevel alwaysThinkingEnabled fastMode "
    "spinnerTipsEnabled prefersReducedMotion showTurnDuration includeCoAuthoredBy "
    "autoMemoryEnabled disabledMcpjsonServers";

static void remove_members(cJSON *object, const char *names)
{
    for (cJSON *item = cJSON_IsObject(object) ? object->child : NULL, *next; item; item = next) {
        next = item->next;
        if (text_matches(names, item->string, 0))
            cJSON_DetachItemViaPointer(object, item);
    }
}

/* Returns Claude's settings less those choices, or NULL if Claude might read them otherwise. */
static const char *without_choices(struct buf bytes)
{
    const char *text = bytes.len > 0 ? buf_text(&bytes) : "{}";
    cJSON *json = cJSON_ParseWithOpts(text, NULL, true);

    if (!cJSON_IsObject(json) || strlen(text) < bytes.len || strstr(text, "\\u0000"))
        return NULL;
    remove_members(json, claudes_choices);

    cJSON *permissions = cJSON_GetObjectItemCaseSensitive(json, "permissions");
    remove_members(permissions, "allow ask deny");
    if (cJSON_IsObject(permissions) && !permissions->child)
        cJSON_DetachItemViaPointer(json, permissions);
    return cJSON_PrintUnformatted(json);
}

/* True if a change to a file needs no yes for what it says. A new file was empty before. */
bool review_is_harmless(const char *path, struct buf before, struct buf after)
{
    const char *rest = text_matches(".claude/settings*.json */.claude/settings*.json", path, 0)
                           ? without_choices(after)
                           : NULL;

    return rest && streq(rest, without_choices(before));
}
