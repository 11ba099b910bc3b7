/*
 * Takes git's objects into the store, each once, however often the repository is repacked. A pack
 * that is mostly new is copied whole. Of any other, and of loose objects, git packs what the store
 * lacks. The index of every pack is kept, as the list of the objects that it had.
 *
 * A tool may have written any of these files. So git sees them only through symlinks in a
 * repository of dbox's, and each object that is taken is first checked against its id.
 */
#include "work/vault.h"

static char chunk[128 << 10];

const char *pack_beside(const char *index, const char *suffix)
{
    return fmt("%.*s%s", (int)(strrchr(index, '.') - index), index, suffix);
}

static struct git_format format_of(enum pack_kind kind)
{
    return (struct git_format){.is_sha256 = kind == PACK_SHA256};
}

/* The store's repository for one kind of object. */
const char *objects_store_dir(struct vault *vault, enum pack_kind kind)
{
    const char *dir = path_clean(pack_path(vault, kind, "../..", ""));

    return vault->store->reader.pid && kind == PACK_SHA1
               ? dir
               : git_make_dir(vault, dir, format_of(kind));
}

bool sink_to_buf(void *user, const void *data, size_t len)
{
    buf_add(user, data, len);
    return true;
}

/* Reads an object, and passes it to `sink` unless that is NULL. True if it matches its id. */
bool object_read(struct vault *vault, struct git_pipe *reader, const char *git_dir, const char *hex,
                 object_sink sink, void *user)
{
    struct git_call call = {.git_dir = git_dir, .words = LIST("cat-file", "--batch")};
    char line[256];

    if (!git_pipe_open(vault, reader, call))
        return false;
    if (dprintf(reader->to, "%s\n", hex) < 0 || !fgets(line, sizeof(line), reader->from)) {
        git_pipe_close(reader);
        return false;
    }
    struct list words = list_split(line, " \n"); /* "ID TYPE SIZE", or "ID missing" */
    if (words.len != 3)
        return false;

    uint64_t left = strtoull(words.at[2], NULL, 10);
    struct digest digest = digest_for_git(strlen(hex) > ID_LEN, words.at[1], left);
    for (size_t got; left > 0; left -= got) {
        got = fread(chunk, 1, left < sizeof(chunk) ? left : sizeof(chunk), reader->from);
        if (got == 0 || (sink && !sink(user, chunk, got)))
            break;
        digest_bytes(&digest, chunk, got);
    }
    if (left > 0 || fgetc(reader->from) != '\n')
        git_pipe_close(reader);
    return left == 0 && streq(digest_whole(digest), hex);
}

/*
 * Checks a pack or an index against the checksum at its end, and copies it unless `to` is NULL.
 * Returns the checksum's start as an id, or none if it does not match or the copy fails.
 */
struct id checksum_copy(const char *file, enum pack_kind kind, const char *to)
{
    struct digest digest = digest_for_git(kind == PACK_SHA256, NULL, 0);
    off_t size = kind == PACK_SHA256 ? SHA256_DIGEST_SIZE : SHA1_DIGEST_SIZE;
    int in = open(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int out = to ? open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444) : -1;
    struct stat info = {0};
    uint8_t sum[DIGEST_MOST];
    bool is_good = in >= 0 && (!to || out >= 0) && fstat(in, &info) == 0 && S_ISREG(info.st_mode);

    for (off_t left = info.st_size - size, got; is_good && left > 0; left -= got) {
        got = read(in, chunk, left < (off_t)sizeof(chunk) ? (size_t)left : sizeof(chunk));
        is_good = got > 0 && (!to || write_all(out, chunk, (size_t)got) == 0);
        digest_bytes(&digest, chunk, is_good ? (size_t)got : 0);
    }
    is_good = is_good && read(in, chunk, (size_t)size) == size &&
              memcmp(chunk, sum, digest_sum(digest, sum)) == 0 &&
              (!to || write_all(out, chunk, (size_t)size) == 0);
    if (in >= 0)
        close(in);
    if (out >= 0 && (close(out) < 0 || !is_good)) {
        unlink(to);
        is_good = false;
    }
    return is_good ? digest_id(digest) : (struct id){0};
}

/* Runs `git pack-objects`, with the call's words added. Returns the new index's path, or NULL. */
const char *objects_pack(struct vault *vault, struct git_call call)
{
    const char *dir = vault_scratch(vault);
    struct list words =
        list_split("-c core.fsync=none -c pack.packSizeLimit=0 -c pack.indexVersion=2 "
                   "-c pack.writeReverseIndex=false pack-objects -q --window=0",
                   " ");

    dir_make(dir, 0700, vault_err(vault));
    list_extend(&words, call.words);
    list_add(&words, path_join(dir, "pack"));
    call.words = words;
    return git_call(vault, &call) == 0
               ? fmt("%s/pack-%s.idx", dir, text_trim(buf_text(&call.output)))
               : NULL;
}

/* Moves a pack and its index from the scratch folder into the store. Returns the index's id. */
struct id objects_keep(struct vault *vault, enum pack_kind kind, const char *index,
                       const char *pack)
{
    struct id id = checksum_copy(index, kind, NULL);

    if (!id_is_set(id))
        vault_fail(vault, "git has written a damaged %s", index);
    if (pack)
        pack_add(vault, pack, pack_path(vault, kind, id_text(id), ".pack"));
    if (!path_exists(pack_path(vault, kind, id_text(id), ".idx")))
        pack_add(vault, index, pack_path(vault, kind, id_text(id), ".idx"));
    if (pack)
        pack_load(vault, kind, id_text(id));
    return id;
}

/* Shows a file to the intake's git, as `name` among its objects. */
static bool show(struct intake *intake, enum pack_kind kind, const char *file, const char *name)
{
    struct vault *vault = intake->vault;

    if (!*intake->dir) {
        snprintf(intake->dir, sizeof(intake->dir), "%s", vault_scratch(vault));
        git_make_dir(vault, intake->dir, format_of(intake->kind = kind));
    }
    const char *path = fmt("%s/objects/%s", intake->dir, name);
    mkdir(path_parent(path), 0700);
    return kind == intake->kind && (symlink(file, path) == 0 || errno == EEXIST);
}

/* Checks one object, and notes it for intake_finish if the store lacks it. */
static bool take(struct intake *intake, const char *hex)
{
    struct vault *vault = intake->vault;

    if (!object_read(vault, &intake->reader, intake->dir, hex, NULL, NULL))
        return false;
    if (packs_find(vault->store->packs, intake->kind, id_of(hex)))
        return true;
    return (intake->lacking || (intake->lacking = tmpfile())) &&
           fprintf(intake->lacking, "%s\n", hex) > 0;
}

/* Returns false if the file is not the object that its name says. */
bool intake_loose(struct intake *intake, enum pack_kind kind, const char *file, const char *hex)
{
    return show(intake, kind, file, fmt("%.2s/%s", hex, hex + 2)) && take(intake, hex);
}

/* Takes those objects of a pack that the store lacks, one by one. True if all of them were good. */
bool intake_salvage(struct intake *intake, enum pack_kind kind, const char *index, const char *pack)
{
    struct vault *vault = intake->vault;
    const char *name = random_hex();
    struct pack list;
    bool is_good = true;

    if (!show(intake, kind, pack, fmt("pack/%s.pack", name)) ||
        !show(intake, kind, index, fmt("pack/%s.idx", name)) || !pack_map(&list, kind, index))
        return false;
    for (size_t i = 0; i < list.count && !vault->err.message; i++) {
        uint64_t mark = arena_mark();

        if (!packs_find(vault->store->packs, kind, pack_id(&list, i)))
            is_good &= take(intake, pack_hex(&list, i));
        vault_release(vault, mark);
    }
    pack_unmap(&list);
    return is_good;
}

/* True if git, reading the pack by itself, arrives at this very index. */
static bool index_is_true(struct vault *vault, enum pack_kind kind, const char *pack, struct id id)
{
    const char *dir = git_make_dir(vault, vault_scratch(vault), format_of(kind));
    const char *index = path_join(dir, "made.idx");

    return git_try(vault, dir, LIST("index-pack", "--index-version=2", "-o", index, pack)) &&
           ids_match(checksum_copy(index, kind, NULL), id);
}

/* Takes in a pack. Returns the id of its index, or none if either is damaged or finds no room. */
struct id intake_pack(struct intake *intake, enum pack_kind kind, const char *index,
                      const char *pack)
{
    struct vault *vault = intake->vault;
    const char *own_index = fmt("%s.idx", vault_scratch(vault)),
               *own_pack = pack_beside(own_index, ".pack");
    struct id id = checksum_copy(index, kind, own_index), named;
    struct stat info;
    struct pack list;
    size_t lacking = 0;

    if (!id_is_set(id) || lstat(pack, &info) < 0 || !pack_map(&list, kind, own_index))
        return (struct id){0};
    for (size_t i = 0; i < list.count; i++)
        lacking += !packs_find(vault->store->packs, kind, pack_id(&list, i));
    memcpy(named.bytes, list.map + list.size - 2 * list.stride, ID_SIZE);
    bool is_whole = lacking > 0 && 2 * lacking >= list.count, is_all_new = lacking == list.count;
    pack_unmap(&list);

    if ((is_whole && !packs_have_room(vault, info.st_size)) ||
        !ids_match(checksum_copy(pack, kind, is_whole ? own_pack : NULL), named))
        return (struct id){0};
    /* A false index could hide a good copy of an object, so it is checked if it shares any. */
    if (is_whole ? !is_all_new && !index_is_true(vault, kind, own_pack, id)
                 : lacking > 0 &&
                       !(intake_salvage(intake, kind, own_index, pack) && intake_finish(intake)))
        return (struct id){0};
    return objects_keep(vault, kind, own_index, is_whole ? own_pack : NULL);
}

/* Stores the objects that were noted. Returns false if git cannot, as when one has gone since. */
bool intake_finish(struct intake *intake)
{
    struct vault *vault = intake->vault;
    const char *index = NULL;
    bool has_work = intake->lacking;

    git_pipe_close(&intake->reader);
    if (has_work)
        index = objects_pack(
            vault, (struct git_call){.git_dir = intake->dir, .long_input = intake->lacking});
    if (index)
        objects_keep(vault, intake->kind, index, pack_beside(index, ".pack"));
    if (*intake->dir)
        tree_remove(intake->dir);
    *intake = (struct intake){.vault = vault};
    return index || !has_work;
}
