/* Turns an exec request into bytes and back. The bytes are items: a letter, a text and a zero. */
#include "wire/exec.h"

enum { LETTER_NEEDS = 'p' }; /* comes before the step that it is a condition of */

enum field_type { FIELD_TEXT, FIELD_FLAG, FIELD_LIST, FIELD_STEPS };

/* clang-format off */
#define FIELD(letters, member)                                                                     \
    {letters, _Generic(((struct exec_request *)0)->member, const char *: FIELD_TEXT,               \
                       bool: FIELD_FLAG, struct list: FIELD_LIST, struct exec_steps: FIELD_STEPS), \
     offsetof(struct exec_request, member)}

/* In the order of writing. Older versions need `i` after the variables, whose aliases it keeps. */
static const struct field {
    const char *letters;
    enum field_type type;
    size_t offset;
} fields[] = {
    FIELD("w", workdir),                   FIELD("edus", setup.variables),
    FIELD("FEg", setup.files),             FIELD("l", setup.limits),
    FIELD("U", setup.umask),               FIELD("P", setup.path),
    FIELD("c", guards.mounted),            FIELD("h", guards.masked),
    FIELD("r", guards.readonly),           FIELD("W", guards.stays_readonly),
    FIELD("H", guards.masked_aliases),     FIELD("R", guards.readonly_aliases),
    FIELD("*", guards.mask_patterns),      FIELD("-", guards.overlays),
    FIELD("v", guards.present),            FIELD("n", guards.unreachable),
    FIELD("<", pre_hooks),                 FIELD(">", post_hooks),
    FIELD("a", argv),                      FIELD("i", is_shell),
    FIELD("x", under_tmux),                FIELD("m", lists_mounts),
    FIELD("L", tunnels.listeners),         FIELD("I", tunnels.pictures),
    FIELD("A", tunnels.follows_ports),     FIELD("t", streams.terminal),
    FIELD("j", streams.is_joined),         FIELD("b", streams.in_background),
    FIELD("f", forward),                   FIELD("D", fifos),
    FIELD("O", offer_variables),           FIELD("T", take_variables),
    FIELD("k", kept),                      FIELD("o", resume),
    FIELD("N", guards.has_firewall),
    {0},
};
/* clang-format on */

const struct exec_limit exec_limits[] = {{"core", RLIMIT_CORE},
                                         {"cpu", RLIMIT_CPU},
                                         {"fsize", RLIMIT_FSIZE},
                                         {"stack", RLIMIT_STACK},
#ifndef __APPLE__ /* whose 256 files are too few for Linux programs */
                                         {"nofile", RLIMIT_NOFILE},
#endif
                                         {0}};

void exec_step_add_if(struct exec_steps *steps, struct list needs, enum exec_step_kind kind,
                      const char *text)
{
    steps->at = array_grow(steps->at, steps->len, sizeof(*steps->at));
    steps->at[steps->len++] = (struct exec_step){kind, text, needs};
}

void exec_step_add(struct exec_steps *steps, enum exec_step_kind kind, const char *text)
{
    exec_step_add_if(steps, (struct list){0}, kind, text);
}

static void write_item(struct buf *bytes, int letter, const char *text)
{
    buf_add(bytes, &(char){(char)letter}, 1);
    buf_add(bytes, text, strlen(text) + 1);
}

static void write_field(struct buf *bytes, const struct field *field, const void *member)
{
    if (field->type == FIELD_TEXT && *(const char *const *)member) {
        write_item(bytes, *field->letters, *(const char *const *)member);
    } else if (field->type == FIELD_FLAG && *(const bool *)member) {
        write_item(bytes, *field->letters, "");
    } else if (field->type == FIELD_LIST) {
        FOR_EACH_TEXT (text, *(const struct list *)member)
            write_item(bytes, *field->letters, text);
    } else if (field->type == FIELD_STEPS) {
        FOR_EACH_ITEM (step, *(const struct exec_steps *)member) {
            FOR_EACH_TEXT (need, step->needs)
                write_item(bytes, LETTER_NEEDS, need);
            write_item(bytes, (int)step->kind, step->text);
        }
    }
}

struct buf exec_request_bytes(const struct exec_request *request)
{
    struct buf bytes = {0};

    for (const struct field *field = fields; field->letters; field++)
        write_field(&bytes, field, (const char *)request + field->offset);
    return bytes;
}

static const char *read_item(struct exec_request *request, const char *item, struct list needs)
{
    const struct field *field = fields;

    while (field->letters && !(*item && strchr(field->letters, *item)))
        field++;
    /* An unknown item cannot be skipped, because it might be a guard. */
    if (!field->letters)
        return "the exec request has an item that this dbox-inside does not know";
    if ((*item == STEP_SET || *item == STEP_DEFAULT) && !strchr(item, '='))
        return "the exec request has a variable without a value";
    if (needs.len > 0 && field->type != FIELD_STEPS)
        return "the exec request has a condition without a step";

    void *member = (char *)request + field->offset;
    if (field->type == FIELD_TEXT)
        *(const char **)member = item + 1;
    else if (field->type == FIELD_FLAG)
        *(bool *)member = true;
    else if (field->type == FIELD_LIST)
        list_add(member, item + 1);
    else
        exec_step_add_if(member, needs, (enum exec_step_kind)item[0], item + 1);
    return NULL;
}

/* Returns what is wrong with the bytes, or NULL. The request's texts point into them. */
const char *exec_request_parse(struct exec_request *request, struct buf bytes)
{
    const char *cut_short = "the exec request is cut short";
    struct list needs = {0};

    *request = (struct exec_request){0};
    if (bytes.len == 0 || bytes.data[bytes.len - 1] != '\0')
        return cut_short;
    for (const char *item = bytes.data; item < bytes.data + bytes.len; item += strlen(item) + 1) {
        if (*item == LETTER_NEEDS) {
            list_add(&needs, item + 1);
            continue;
        }
        const char *problem = read_item(request, item, needs);
        if (problem)
            return problem;
        needs = (struct list){0};
    }
    if (needs.len > 0)
        return cut_short;
    return request->workdir ? NULL : "the exec request does not name its folder";
}
