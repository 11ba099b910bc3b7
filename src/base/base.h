/* What every other folder builds on: memory, text, errors, files and processes. */
#pragma once

#include "wire/tree.h"

#include <cJSON.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>

enum { EXIT_USAGE = 2, EXIT_DBOX = 125, EXIT_SIGNAL = 128 };

/*
 * arena.c: all of dbox's memory, cJSON's included. It is zeroed, never NULL and never freed one
 * by one; a loop that could run long releases back to a mark.
 */
#define NEW(type) ((type *)arena_alloc(sizeof(type)))
void *arena_alloc(size_t size) __attribute__((returns_nonnull));
size_t arena_spent(void);
uint64_t arena_mark(void);
void arena_release(uint64_t mark);

/* text.c */
char *fmt(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
char *vfmt(const char *format, va_list args) __attribute__((returns_nonnull));
char *text_copy(const char *text, size_t len) __attribute__((returns_nonnull));
char *text_before(const char *text, const char *stops);
char *text_trim(const char *text);
char *text_upper(const char *text);
char *text_printable(const char *text);
bool ends_with(const char *text, const char *suffix);
bool text_is_made_of(const char *text, const char *punctuation);
bool text_matches(const char *patterns, const char *text, int flags);
bool text_is_ascii(const char *text);
bool text_is_utf8(const char *text);
const char *text_count(int count, const char *thing);
const char *text_ago(time_t moment);
const char *text_size(int64_t bytes);
const char *env_value(const char *name);

/* buffer.c: more for the `struct buf` and `struct list` of wire/wire.h. */
void buf_str(struct buf *buf, const char *text);
void buf_fmt(struct buf *buf, const char *format, ...) PRINTF(2);
void buf_drop(struct buf *buf, size_t len);
const char *buf_text(const struct buf *buf);
const char *shell_quoted(const char *word);
struct list list_split(const char *text, const char *separators);
struct list list_lines(const char *text);
void list_sort_unique(struct list *list);
bool list_sorted_has(struct list sorted, const char *text);
const char *list_join(struct list list, const char *separator);
const char *list_for_people(struct list list);
const char *list_nearest(struct list list, const char *typo);

/* error.c: a function that can fail returns -1 and fills its caller's err. */
struct origin {
    const char *file;
    int line;
};
enum err_kind {
    ERR_PLAIN,
    ERR_ENGINE_LOST, /* there is no telling whether the engine carried the request out */
    ERR_UNSEEN_PATH, /* the engine cannot see a mount's source */
    ERR_PORT_TAKEN,
    ERR_OLD_CLIENT, /* the engine no longer speaks dbox's version of the API */
    ERR_PASSING,    /* a race inside the engine; another try may work */
    ERR_REFUSED,    /* dbox-inside refused the request, as when a guard does not hold */
    ERR_ABSENT,     /* this and the rest are about stored state */
    ERR_DAMAGED,
    ERR_LATER_FORMAT,
};
struct err {
    const char *message, *hint;
    struct origin origin;
    enum err_kind kind;
    int http_status; /* of an engine's refusal, else 0 */
};
#define fail(err, ...) (err_set(err, __VA_ARGS__), -1)
#define fail_errno(err, ...) (err_set_errno(err, __VA_ARGS__), -1)
#define with_hint(err, ...) ((err)->hint = fmt(__VA_ARGS__), -1)
/* A hint names a flag to add, since a whole command would lose the user's -w, -u or --on. */
#define ADD_FLAG "before the tool's name, add: "
#define with_context(err, ...)                                                                     \
    ((err)->message = fmt("%s: %s", fmt(__VA_ARGS__), (err)->message), -1)
#define with_kind(err, which) ((err)->kind = (which), -1)
#define with_origin(err, where) ((err)->origin = (where), -1)
void err_set(struct err *err, const char *format, ...) PRINTF(2);
void err_set_errno(struct err *err, const char *format, ...) PRINTF(2);
void err_suggest(struct err *err, struct list known, const char *typo);
const char *origin_text(struct origin origin);

/* typed.c: spaces and quotes that only look like the plain ones. */
const char *lookalike_at(const char *text);
const char *lookalike_in(const char *text);
size_t blank_length(const char *text);
char *typed_trim(const char *text);
void err_explain_line(struct err *err, const char *line);

/* path.c */
const char *path_join(const char *dir, const char *name);
const char *path_clean(const char *path);
const char *path_absolute(const char *base, const char *path);
const char *path_parent(const char *path);
const char *path_existing(const char *path);
const char *path_real(const char *path);
const char *path_below(const char *dir, const char *path);
bool paths_overlap(const char *a, const char *b);
const char *path_short(const char *path);
const char *path_birth(const char *path);
bool path_exists(const char *path);
bool path_is_dir(const char *path);
bool path_is_file(const char *path);
bool path_is_link(const char *path);

/* file.c */
enum { FILE_SIZE_LIMIT = 1 << 20 };
int file_read(const char *path, struct buf *bytes, struct err *err);
int file_read_text(const char *path, const char **text, struct err *err);
int text_from_saved(struct buf bytes, const char **text, struct err *err);
const char *file_peek(const char *path);
mode_t file_umask(void);
int dir_make(const char *dir, mode_t mode, struct err *err);
int file_write_bytes(const char *path, struct buf bytes, mode_t mode, struct err *err);
int file_write(const char *path, const char *text, mode_t mode, struct err *err);
int file_replace(const char *path, const char *text, struct err *err);
int file_lock(const char *path, bool wait);
int file_lock_unless_interrupted(const char *path);
bool file_is_locked(const char *path);
int local_at(const char *dir, const char *name, int (*action)(const char *path));
int file_unnamed(void);
int write_all(int fd, const void *data, size_t len);

/* tree.c */
bool dirent_is_folder(const char *dir, const struct dirent *entry);
struct list dir_list(const char *dir, size_t most, struct list *folders);
struct list dir_names(const char *dir);
int file_copy(const char *from, const char *to, mode_t mode);
int tree_copy(const char *from, const char *to, struct err *err);
int path_copy(const char *from, const char *to, struct err *err);
const char *link_text(const char *path);
bool files_are_equal(const char *one, const char *other);
void tree_remove(const char *path);

/* disk.c */
int file_clone(int from, const struct stat *info, const char *to, bool may_copy);
void path_copy_mtime(const char *from, const char *to);
int path_rename_new(const char *from, const char *to);
int path_exchange(const char *one, const char *other, const char *spare);
int path_flush(const char *path, bool is_last);
void disk_flush(const char *dir);
int64_t disk_room(const char *dir);
bool file_has_writer(const char *path);

/* process.c */
int process_start(struct list argv, const int streams[3], pid_t *pid);
int process_start_apart(struct list argv, const int streams[3], pid_t *pid);
int process_await(pid_t pid);
int process_status(int wait_status);
int process_run(struct list argv, const char *input, struct buf *output, struct err *err);
int process_query(struct list argv, struct buf *output, struct err *err);
void process_query_ahead(struct list argv);
int process_open(struct list argv, struct list variables, struct err *err);
bool process_interrupt(int number);
void process_kill_opened(void);
int process_close(int output, bool kill_it);
int pipe_private(int fds[2]);
void close_all_but(int kept);
const char *process_executable(void);

/* git.c */
struct git_target {
    const char *dir;                                   /* where git starts */
    const char *git_dir, *work_tree, *index, *objects; /* NULL leaves git to find each */
    bool as_user; /* change no variable or setting, to read the config as the user's git does */
};
struct list git_argv(struct git_target target, struct list words);
int git_run(struct list argv, FILE *input, bool may_hang, struct buf *output, struct buf *errors);
struct buf git_query(struct git_target target, struct list words, const char *input);

/* descendants.c */
void process_end_family(pid_t child, int number);

/* clock.c */
void clock_skip_pause(void);
int64_t clock_ms(void);
void sleep_ms(int ms);

/* lazy.c: a function of a library that is not linked. macOS's loader is quick, and links them. */
void *lazy_function(const char *library, const char *name) __attribute__((returns_nonnull));
#ifdef __APPLE__
#define LAZY(library, name) (name)
#else
#define LAZY(library, name) ((__typeof__(name) *)lazy_function(library, #name))
#endif

/* digest.c */
enum { DIGEST_MOST = SHA256_DIGEST_SIZE };
struct digest {
    bool is_sha1;
    union {
        struct sha256_ctx sha;
        struct sha1_ctx sha1;
    };
};
struct digest digest_new(void);
struct digest digest_for_git(bool is_sha256, const char *type, uint64_t size);
size_t digest_sum(struct digest digest, uint8_t sum[DIGEST_MOST]);
struct id digest_id(struct digest digest);
const char *id_text(struct id id);
const char *hex_of(const uint8_t *bytes, size_t len);
void digest_bytes(struct digest *digest, const void *data, size_t len);
void digest_text(struct digest *digest, const char *text);
const char *digest_whole(struct digest digest);
const char *digest_short(struct digest digest);
const char *digest_of(struct list texts);
const char *sha256_hex(const char *text);
const char *git_blob_id(struct buf bytes, bool is_sha256);
const char *base64_of(const char *text);
const char *random_hex(void);

/* record.c: a table of members ends in {0}. A member's type picks its form in JSON. */
enum member_type { MEMBER_TEXT, MEMBER_LIST, MEMBER_BOOL, MEMBER_INTEGER, MEMBER_OBJECT };
struct member {
    const char *name;
    enum member_type type;
    size_t offset;
    const struct member *members; /* for MEMBER_OBJECT: the table and size of the nested struct */
    size_t size;
};
/* clang-format off */
#define MEMBER_NAMED(name, type, member)                                                           \
    {name, _Generic(((type *)0)->member, const char *: MEMBER_TEXT, struct list: MEMBER_LIST,      \
                    bool: MEMBER_BOOL, int64_t: MEMBER_INTEGER), offsetof(type, member), NULL, 0}
/* A pointer to a nested struct. If it is NULL, the key is left out. */
#define MEMBER_POINTER(name, type, member, members)                                                \
    {name, MEMBER_OBJECT, offsetof(type, member), members, sizeof(*((type *)0)->member)}
/* clang-format on */
#define MEMBER(type, member) MEMBER_NAMED(#member, type, member)
cJSON *record_to_json(const void *record, const struct member *members);
void record_from_json(void *record, const struct member *members, const cJSON *json);
int record_save(const void *record, const struct member *members, int format, const char *path,
                struct err *err);
int record_load(void *record, const struct member *members, int format, const char *path,
                struct err *err);

/* json.c: lookups take a path such as "Names/0" or "State/Error"; what is missing is empty. */
void json_use_arena(void);
cJSON *json_parse_as_typed(const char *text, int *line);
int format_check(const cJSON *record, int format, const char *path, struct err *err);
cJSON *json_at(const cJSON *json, const char *path);
const char *json_text(const cJSON *json, const char *path);
double json_number(const cJSON *json, const char *path);
cJSON *json_list(struct list list);
cJSON *json_append_object(cJSON *array);
struct list json_texts(const cJSON *array);
void json_set_text(cJSON *object, const char *name, const char *text);
void json_set_list(cJSON *object, const char *name, struct list list);
void json_set_integer(cJSON *object, const char *name, int64_t number);
