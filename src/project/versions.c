/*
 * Tells whether git had a version of a file before a run. Such a version is the user's own, so a
 * run may bring it back without a yes, as a switch of branches does.
 *
 * Two files for each project say what git had. One has the commits that its refs named when dbox
 * last looked. The other has the versions that runs have committed, which stay "unseen" until the
 * user has them in the worktree.
 */
#include "project/planning.h"

#define RECENT_COMMITS "1000"

enum { MOST_TIPS = 5000, MOST_PATHS = 200 };

static const char *note_of(const struct host *host, const char *root, const char *suffix)
{
    return fmt("%s/approvals/%s%s", host->state, folder_id(root), suffix);
}

/* Runs git with lines as its input. It ignores the files that could give a commit other parents. */
static struct buf ask_git(const char *root, const char *command, struct list more,
                          struct list input)
{
    struct list words = list_split("-c core.commitGraph=false -c core.quotePath=false", " ");

    list_extend(&words, list_split(command, " "));
    list_extend(&words, more);
    return git_query((struct git_target){.dir = root}, words,
                     input.len > 0 ? fmt("%s\n", list_join(input, "\n")) : "");
}

static struct list lines_of(struct buf output)
{
    return list_split(buf_text(&output), "\n");
}

static void stamp_tree(struct digest *digest, const char *path)
{
    digest_text(digest, stamp_of_contents(path));
    FOR_EACH_TEXT (name, path_is_link(path) ? (struct list){0} : dir_names(path))
        stamp_tree(digest, path_join(path, name));
}

/* A text that changes when any ref does. With it, most runs need not start git at all. */
static const char *stamp_of_refs(const struct repo *repo)
{
    struct digest digest = digest_new();

    FOR_EACH_TEXT (name, LIST("HEAD", "packed-refs", "refs", "reftable"))
        stamp_tree(&digest, path_join(repo->common, name));
    FOR_EACH_TEXT (name, dir_names(path_join(repo->common, "worktrees")))
        stamp_tree(&digest, fmt("%s/worktrees/%s/HEAD", repo->common, name));
    return digest_short(digest);
}

/* The stamp of the refs, and then their commits. */
static struct list tips_load(const struct host *host, const char *root)
{
    const char *text = file_peek(note_of(host, root, ".tips"));

    return list_split(text && *text ? text : "none", "\n");
}

/* Returns the id that git would give a file or a symlink, or "" if it is neither. */
const char *version_id(const char *file, bool is_sha256)
{
    struct buf bytes = {0};

    if (path_is_link(file))
        buf_str(&bytes, link_text(file));
    else if (file_read(file, &bytes, &(struct err){0}) < 0)
        return "";
    return git_blob_id(bytes, is_sha256);
}

/* The id of a file's text with plain line ends, as git stores what it has checked out with CRLF. */
static const char *id_without_returns(const char *file, bool is_sha256)
{
    struct buf bytes = {0}, plain = {0};

    if (path_is_link(file) || file_read(file, &bytes, &(struct err){0}) < 0)
        return "";
    for (size_t i = 0; i < bytes.len; i++) {
        if (bytes.data[i] == '\n' && (i == 0 || bytes.data[i - 1] != '\r'))
            return "";
        if (bytes.data[i] != '\r' || bytes.data[i + 1] != '\n')
            buf_add(&plain, bytes.data + i, 1);
    }
    return git_blob_id(plain, is_sha256);
}

/* True if a file's id is one of `ids`. */
bool version_is_among(const char *file, struct list ids)
{
    bool is_sha256 = ids.len > 0 && strlen(ids.at[0]) > ID_LEN;

    return ids.len > 0 && (list_has(ids, version_id(file, is_sha256)) ||
                           list_has(ids, id_without_returns(file, is_sha256)));
}

/* A line of an .unseen file is "MODE:BLOB PATH". */
static const char *id_in(const char *line)
{
    return text_before(line + strcspn(line, ":") + (strchr(line, ':') != NULL), " ");
}

static struct list unseen_files(const struct host *host)
{
    const char *dir = path_join(host->state, "approvals");
    struct list files = {0};

    FOR_EACH_TEXT (name, dir_names(dir))
        if (ends_with(name, ".unseen"))
            list_add(&files, path_join(dir, name));
    return files;
}

/* Takes the versions that these files have now for the user's own. */
void versions_accept(const struct host *host, struct list files)
{
    FOR_EACH_TEXT (path, files.len > 0 ? unseen_files(host) : (struct list){0}) {
        struct list lines = list_lines(file_peek(path)), ids = {0}, left = {0};

        FOR_EACH_TEXT (file, lines.len > 0 ? files : (struct list){0})
            list_add(&ids, version_id(file, strlen(id_in(lines.at[0])) > ID_LEN));
        FOR_EACH_TEXT (line, lines)
            if (!list_has(ids, id_in(line)))
                list_add(&left, line);
        if (left.len == 0)
            unlink(path);
        else if (left.len < lines.len)
            file_replace(path, list_join(left, "\n"), &(struct err){0});
    }
}

/* Lists the versions of the paths that `patterns` match, in the commits that `tips` lack. */
static struct list versions_since(const char *root, struct list tips, struct list patterns)
{
    struct list pathspecs = {0}, excluded = {0}, versions = {0};

    FOR_EACH_TEXT (tip, tips)
        list_add(&excluded, fmt("^%s", tip));
    /* In a pathspec a star matches slashes too, so these find all that the patterns do. */
    FOR_EACH_TEXT (pattern, patterns) {
        const char *stars = strstr(pattern, "**");

        list_add(&pathspecs,
                 fmt(":(icase)%.*s*", (int)(stars ? (size_t)(stars - pattern) : strlen(pattern)),
                     pattern));
    }
    struct buf log = ask_git(root,
                             "log --raw -m --root --no-renames --no-abbrev --no-color --format= "
                             "--no-follow --full-history --ignore-missing --all --stdin --",
                             pathspecs, excluded);
    FOR_EACH_TEXT (line, lines_of(log)) {
        struct list words = list_split(text_before(line, "\t"), ": ");

        if (words.len == 5 && strchr(line, '\t') && !streq(words.at[1], "000000"))
            list_add(&versions, fmt("%s:%s %s", words.at[1], words.at[3],
                                    path_join(root, strchr(line, '\t') + 1)));
    }
    return versions;
}

/* A merge shows versions as new that the other side had all along. */
static struct list less_the_known(const struct host *host, const char *root, struct list versions)
{
    struct list paths = {0}, left = {0};

    FOR_EACH_TEXT (version, versions)
        list_add(&paths, path_below(root, strchr(version, ' ') + 1));
    list_sort_unique(&paths);

    struct list known = versions_known(host, root, paths);
    FOR_EACH_TEXT (version, versions)
        if (!list_has(known, id_in(version)))
            list_add(&left, version);
    return left;
}

/*
 * Records what git has now. If a run may have made the new commits, `patterns` say which of their
 * files to note as unseen. Returns 1 if the refs have moved, 0 if not, or -1.
 */
int versions_update(const struct host *host, const char *root, struct list patterns,
                    struct err *err)
{
    struct list before = tips_load(host, root);
    struct repo repo;

    if (!repo_find(root, &repo))
        return 0;
    struct list now = LIST(stamp_of_refs(&repo));
    if (streq(now.at[0], before.at[0]))
        return 0;
    FOR_EACH_TEXT (tip, lines_of(ask_git(root, "rev-list --no-walk --ignore-missing --all",
                                         (struct list){0}, (struct list){0})))
        if (now.len <= MOST_TIPS)
            list_add(&now, tip);

    const char *path = note_of(host, root, ".unseen");
    struct list unseen = patterns.len > 0 ? versions_since(root, list_of(before.at + 1), patterns)
                                          : (struct list){0};
    if ((unseen = less_the_known(host, root, unseen)).len > 0) {
        list_extend(&unseen, list_lines(file_peek(path)));
        list_sort_unique(&unseen);
        if (file_replace(path, list_join(unseen, "\n"), err) < 0)
            return -1;
    }
    return file_replace(note_of(host, root, ".tips"), list_join(now, "\n"), err) < 0 ? -1 : 1;
}

/*
 * Returns the blobs among some objects, or none if any object is not what its id says. Git does not
 * check that as it reads, and a run can write the files that hold them.
 */
static struct list sound_blobs(const char *root, struct list ids)
{
    struct buf output = ask_git(root, "cat-file --batch", (struct list){0}, ids);
    const char *at = buf_text(&output), *end = at + output.len;
    struct list blobs = {0};

    FOR_EACH_TEXT (id, ids) {
        const char *header = text_before(at, "\n"), *body = at + strlen(header) + 1;
        struct list words = list_split(header, " ");
        size_t size = words.len == 3 ? strtoul(words.at[2], NULL, 10) : 0;
        uint8_t sum[DIGEST_MOST];

        if (words.len != 3 || body >= end || size >= (size_t)(end - body))
            return (struct list){0};
        struct digest digest = digest_for_git(strlen(id) > ID_LEN, words.at[1], size);
        digest_bytes(&digest, body, size);
        if (!streq(hex_of(sum, digest_sum(digest, sum)), id))
            return (struct list){0};
        if (streq(words.at[1], "blob"))
            list_add(&blobs, id);
        at = body + size + 1;
    }
    return blobs;
}

/* Returns the ids that `paths` have on every ref and in recent commits, less the unseen ones. */
struct list versions_known(const struct host *host, const char *root, struct list paths)
{
    struct list tips = list_of(tips_load(host, root).at + 1), pathspecs = {0};
    struct list ids = {0}, unseen = {0}, known = {0};

    FOR_EACH_TEXT (path, paths)
        if (pathspecs.len < MOST_PATHS)
            list_add(&pathspecs, fmt(":(literal)%s", path));
    if (tips.len == 0 || paths.len == 0)
        return known;
    FOR_EACH_TEXT (range, LIST("--no-walk", "--max-count=" RECENT_COMMITS))
        FOR_EACH_TEXT (line, lines_of(ask_git(root,
                                              fmt("rev-list --objects --sparse --full-history %s "
                                                  "--missing=allow-any --ignore-missing --stdin --",
                                                  range),
                                              pathspecs, tips)))
            list_add(&ids, text_before(line, " "));
    list_sort_unique(&ids);
    FOR_EACH_TEXT (file, unseen_files(host))
        FOR_EACH_TEXT (line, list_lines(file_peek(file)))
            if (streq(file, note_of(host, root, ".unseen")) || strstr(line, fmt(" %s/", root)))
                list_add(&unseen, id_in(line));
    FOR_EACH_TEXT (id, sound_blobs(root, ids))
        if (!list_has(unseen, id))
            list_add(&known, id);
    return known;
}

/* True if `file` is a version that git had at `path`, which is relative to a worktree. */
bool version_is_known(const struct host *host, const char *root, const char *path, const char *file)
{
    return path && version_is_among(file, versions_known(host, root, LIST(path)));
}
