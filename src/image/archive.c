/* Hashes a recipe to tell whether it was built, and writes it as a tar or a folder to build it. */
#include "image/recipe.h"

#include <archive.h>
#include <archive_entry.h>

#define ARCHIVE(name) LAZY("libarchive.so.13", name)

/* Every run hashes the context, so for a large file only its size and mtime are hashed. */
static int digest_path(struct digest *digest, const char *path, struct err *err)
{
    struct buf bytes = {0};
    struct stat info;

    if (lstat(path, &info) < 0)
        return fail_errno(err, "cannot read %s", path);
    digest_text(digest, fmt("%o %s", (unsigned)info.st_mode, link_text(path)));
    if (!S_ISREG(info.st_mode))
        return 0;
    if (info.st_size > FILE_SIZE_LIMIT)
        buf_fmt(&bytes, "%lld %lld", (long long)info.st_size, (long long)info.st_mtime);
    else if (file_read(path, &bytes, err) < 0)
        return -1;
    digest_bytes(digest, bytes.data, bytes.len + 1);
    return 0;
}

int recipe_digest(const struct recipe *recipe, struct digest *digest, struct err *err)
{
    digest_text(digest, recipe->dockerfile);
    digest_text(digest, digest_of(recipe->args));
    digest_text(digest, digest_of(recipe->texts));
    FOR_EACH_TEXT (path, recipe->paths) {
        uint64_t mark = arena_mark();

        digest_text(digest, path);
        if (digest_path(digest, path_join(recipe->dir, path), err) < 0)
            return -1;
        arena_release(mark);
    }
    return 0;
}

/* Owners and times stay zero: they would only spoil the engine's cache. */
static int add_header(struct archive *tar, const char *name, mode_t mode, off_t size,
                      const char *link)
{
    struct archive_entry *entry = ARCHIVE(archive_entry_new)();

    ARCHIVE(archive_entry_set_pathname)(entry, name);
    ARCHIVE(archive_entry_set_mode)(entry, mode);
    ARCHIVE(archive_entry_set_size)(entry, S_ISREG(mode) ? size : 0);
    ARCHIVE(archive_entry_set_symlink)(entry, S_ISLNK(mode) ? link : NULL);
    int result = ARCHIVE(archive_write_header)(tar, entry);
    ARCHIVE(archive_entry_free)(entry);
    return result < ARCHIVE_WARN ? -1 : 0;
}

static int add_text(struct archive *tar, const char *name, const char *text)
{
    if (add_header(tar, name, S_IFREG | 0644, (off_t)strlen(text), NULL) < 0)
        return -1;
    return ARCHIVE(archive_write_data)(tar, text, strlen(text)) < 0 ? -1 : 0;
}

static int add_path(struct archive *tar, const char *name, const char *path)
{
    struct stat info;
    char chunk[65536];
    ssize_t got;

    if (lstat(path, &info) < 0)
        return -1;
    if (S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode))
        return add_header(tar, name, info.st_mode, 0, link_text(path));
    if (!S_ISREG(info.st_mode))
        return 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    got = add_header(tar, name, info.st_mode, info.st_size, NULL);
    while (got >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0)
        got = ARCHIVE(archive_write_data)(tar, chunk, (size_t)got);
    close(fd);
    return got < 0 ? -1 : 0;
}

/* Writes the whole build context, with `prefix` before every name. */
static int add_all(struct archive *tar, const char *prefix, const struct recipe *recipe,
                   struct err *err)
{
    /* So that `COPY . x` leaves out what dbox adds. */
    int result =
        add_text(tar, fmt("%s.dockerignore", prefix), ".dockerignore\n" RECIPE_DOCKERFILE "\n");

    result |= add_text(tar, fmt("%s" RECIPE_DOCKERFILE, prefix), recipe->dockerfile);
    for (size_t i = 0; i + 1 < recipe->texts.len; i += 2)
        result |= add_text(tar, fmt("%s%s", prefix, recipe->texts.at[i]), recipe->texts.at[i + 1]);
    FOR_EACH_TEXT (name, recipe->paths)
        if (add_path(tar, fmt("%s%s", prefix, name), path_join(recipe->dir, name)) < 0)
            return fail_errno(err, "cannot pack %s", path_join(recipe->dir, name));
    if (result < 0 || ARCHIVE(archive_write_close)(tar) != ARCHIVE_OK)
        return fail_errno(err, "cannot pack the build's files");
    return 0;
}

/* The caller closes *tar, which has no name on disk. */
int recipe_archive(const struct recipe *recipe, FILE **tar, struct err *err)
{
    if (!(*tar = tmpfile()))
        return fail_errno(err, "cannot create a temporary file");

    struct archive *writer = ARCHIVE(archive_write_new)();
    ARCHIVE(archive_write_set_format_gnutar)(writer);
    ARCHIVE(archive_write_open_fd)(writer, fileno(*tar));
    int result = add_all(writer, "", recipe, err);
    ARCHIVE(archive_write_free)(writer);
    if (result < 0)
        fclose(*tar);
    return result;
}

/* For BuildKit, which heeds no .dockerignore inside a tar. The caller removes `dir`. */
int recipe_copy(const struct recipe *recipe, const char *dir, struct err *err)
{
    tree_remove(dir);
    if (dir_make(dir, 0700, err) < 0)
        return -1;

    struct archive *writer = ARCHIVE(archive_write_disk_new)();
    ARCHIVE(archive_write_disk_set_options)(writer, ARCHIVE_EXTRACT_PERM);
    int result = add_all(writer, fmt("%s/", dir), recipe, err);
    ARCHIVE(archive_write_free)(writer);
    return result;
}
