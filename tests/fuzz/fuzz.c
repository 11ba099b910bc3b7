/* libFuzzer's entry points, and the checks that hold of both flat formats. */
#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    sample_environment();
    json_use_arena();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    uint64_t mark = arena_mark();

    check_input((const char *)data, len);
    arena_release(mark);
    return 0;
}

void feed_in_pieces(const char *data, size_t len,
                    void (*take)(void *user, const char *piece, size_t len), void *user)
{
    for (size_t turn = 0, at = PIECE_SIZES, size; at < len; turn++, at += size) {
        size = (unsigned char)data[turn % PIECE_SIZES];
        size = size && size < len - at ? size : len - at;
        take(user, memcpy(arena_alloc(size), data + at, size), size);
    }
}

bool same_bytes(struct buf a, struct buf b)
{
    return a.len == b.len && memcmp(buf_text(&a), buf_text(&b), a.len) == 0;
}

/* As if read from a file; NULL if the file would be refused. */
const char *saved_text(const char *data, size_t len)
{
    struct buf bytes = {0};
    const char *text;
    struct err err;

    buf_add(&bytes, data, len);
    return text_from_saved(bytes, &text, &err) < 0 ? NULL : text;
}

/* Every value and every problem must point at a line that is there. */
struct spec *read_flat(flat_reader read, const char *text, enum mode mode)
{
    struct spec *spec = sample_spec(mode);
    int lines = (int)list_lines(text).len;

    read(spec, text, "file");
    FOR_EACH_ENTRY (entry, spec)
        assert(entry->layer == L_DEFAULT ||
               (entry->origin.line >= 1 && entry->origin.line <= lines));
    for (const struct problem *problem = spec->problems; problem; problem = problem->next) {
        assert(*problem->err.message && streq(problem->err.origin.file, "file"));
        assert(problem->err.origin.line >= 1 && problem->err.origin.line <= lines);
    }
    return spec;
}

static const char *outcome(const struct spec *spec)
{
    struct buf out = {0};

    FOR_EACH_ENTRY (entry, spec) {
        buf_fmt(&out, "%d %d %s\n", entry->origin.line, entry->setting, entry->key);
        if (entry->value)
            buf_fmt(&out, "%d %d %s\n", entry->value->kind, entry->value->readonly,
                    entry->value->text);
    }
    for (const struct problem *problem = spec->problems; problem; problem = problem->next)
        buf_fmt(&out, "%d %s\n", problem->err.origin.line, problem->err.message);
    return buf_text(&out);
}

/* A byte order mark, indents, trailing blanks and CRLF change no value and no message. */
void check_windows_twin(flat_reader read, const char *text, const struct spec *spec)
{
    const char *twin = fmt("\xef\xbb\xbf\t%s \r\n", list_join(list_lines(text), " \r\n\t"));
    struct spec *twin_spec = sample_spec(spec->mode);

    read(twin_spec, saved_text(twin, strlen(twin)), "file");
    assert(streq(outcome(spec), outcome(twin_spec)));
}
