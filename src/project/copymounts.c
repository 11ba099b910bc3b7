/*
 * Fills the mounts that have `copy = true`. People keep such files as symlinks into a repository of
 * dotfiles, so links are followed, but never to a key or out of a repository that a run could
 * write.
 */
#include "project/planning.h"

enum { FILE_LIMIT = 2000, DEPTH_LIMIT = 12, LINK_LIMIT = 40 };

struct copier {
    const struct spec *spec;
    int files;
    struct err *err;
};

static bool is_any_of(const char *patterns, const char *name)
{
    return text_matches(patterns, name, FNM_CASEFOLD);
}

static bool is_private_file(const char *name)
{
    return !ends_with(name, ".md") && is_any_of(".* *.env *.pem *.key id_* *credential* secret* "
                                                "token*.json auth.json oauth* history* *.jsonl",
                                                name);
}

/* True in a folder of keys, and in an agent's home outside the instructions that users write. */
static bool is_in_private_folder(const char *real)
{
    struct list parts = list_split(real, "/");

    for (size_t i = 0; i < parts.len; i++)
        if (is_any_of(".ssh .aws .gnupg .kube .docker .password-store", parts.at[i]) ||
            (is_any_of(".claude .codex .gemini", parts.at[i]) &&
             (!parts.at[i + 1] ||
              !is_any_of("*.md rules skills commands agents prompts output-styles plugins",
                         parts.at[i + 1]))))
            return true;
    return false;
}

/* Only data files are searched for passwords, because prose is full of "password: example". */
static bool holds_secret(const char *name, struct buf bytes)
{
    bool is_data = is_any_of("*.json *.yaml *.yml *.toml *.ini *.conf *.cfg config", name);

    FOR_EACH_TEXT (text, records_of(bytes))
        if ((is_data ? holds_credential : holds_key)(text))
            return true;
    return false;
}

/* True if no link on the way to the file leads out of the repository that holds that link. */
static bool stays_in_repositories(const char *path)
{
    const char *real = path_real(path);

    for (int links = 0; links < LINK_LIMIT; links++) {
        for (const char *dir = path_parent(path); !streq(dir, "/"); dir = path_parent(dir))
            if (path_exists(path_join(dir, ".git")) && !path_below(path_real(dir), real))
                return false;
        if (!path_is_link(path))
            return true;
        path = link_target(path);
    }
    return false;
}

static int leave_out(const struct copier *copier, const char *path, const char *why)
{
    warn_once(copier->spec->host.state, fmt("the container goes without %s", path_short(path)),
              why);
    return 0;
}

/* Copies a file or a folder, and warns of each secret that it leaves out. */
static int copy_in(struct copier *copier, const char *from, const char *to, int depth)
{
    struct buf bytes = {0};

    for (const char *part = from; !streq(part, "/"); part = depth ? "/" : path_parent(part))
        if (path_is_link(part) && access(part, F_OK) == 0 &&
            (!stays_in_repositories(part) || is_in_private_folder(path_real(from))))
            return leave_out(copier, from, "it is a link to private files, or out of a repository");
    if (path_is_file(from) &&
        (is_private_file(path_name(from)) || is_private_file(path_name(path_real(from)))) &&
        (depth > 0 || path_is_link(from)))
        return leave_out(copier, from, "it is named like a key, a login or a history");
    if (path_is_file(from)) {
        if (++copier->files > FILE_LIMIT || file_read(from, &bytes, &(struct err){0}) < 0)
            return copier->files > FILE_LIMIT + 1
                       ? 0
                       : leave_out(copier, from,
                                   "it is unreadable, or past the limit of 2,000 files of 1 MiB");
        if (holds_secret(path_name(from), bytes))
            return leave_out(copier, from, "it seems to hold a key");
        return file_write_bytes(to, bytes, access(from, X_OK) == 0 ? 0755 : 0644, copier->err);
    }
    if (!path_is_dir(from) || depth > DEPTH_LIMIT || copier->files > FILE_LIMIT)
        return 0;
    if (dir_make(to, 0755, copier->err) < 0)
        return -1;
    FOR_EACH_TEXT (name, dir_names(from))
        if (name[0] != '.' &&
            copy_in(copier, path_join(path_real(from), name), path_join(to, name), depth + 1) < 0)
            return -1;
    return 0;
}

/* Writes into the existing sources, because a spare has them mounted already. */
int copy_mounts_fill(const struct view *view, const struct slot *slot, struct err *err)
{
    struct copier copier = {.spec = view->spec, .err = err};

    FOR_EACH_MOUNT (mount, view->mounts)
        if (mount->entry && mount->entry->value->copies &&
            copy_in(&copier, mount->entry->value->text, view_made_path(slot, *mount), 0) < 0)
            return with_origin(err, mount->origin);
    return 0;
}
