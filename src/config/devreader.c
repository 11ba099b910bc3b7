/* Looks up the members of a devcontainer.json, fills in their variables, and notes problems. */
#include "config/devreader.h"

enum { NAMES_LIMIT = 30, NAME_LENGTH_LIMIT = 100 };

/* The file is the last of the parts. */
bool dev_in_label(const struct reader *reader)
{
    return reader->part->next != NULL;
}

/* An image can choose these names, so they are kept few, short and printable. */
static void add_name(struct list *names, const char *name)
{
    const char *shown =
        text_printable(list_join(list_split(fmt("%.*s", NAME_LENGTH_LIMIT, name), "\n"), " "));

    if (names->len <= NAMES_LIMIT && !list_has(*names, shown))
        list_add(names, names->len < NAMES_LIMIT ? shown : "and more");
}

void dev_ignore(struct reader *reader, const char *what)
{
    add_name(dev_in_label(reader) ? &reader->ignored_in_label : &reader->ignored, what);
}

/* For what only an editor's window could show. It changes nothing in a run, so no run warns. */
void dev_leave_to_editor(struct reader *reader, const char *what)
{
    if (!dev_in_label(reader))
        add_name(&reader->own->for_editors, what);
}

/* The user cannot correct an image's label, so a fault in it costs only that member. */
void dev_fail(struct reader *reader, struct err *err)
{
    if (dev_in_label(reader))
        dev_ignore(reader, reader->member);
    else
        spec_error(reader->spec, err, reader->origin);
}

void dev_complain(struct reader *reader, const char *message)
{
    dev_fail(reader, &(struct err){.message = message});
}

void dev_set(struct reader *reader, enum setting_id id, const char *key, const struct value *value)
{
    struct err err;

    if (spec_set(reader->spec, id, key, value, reader->origin, &err) < 0)
        dev_fail(reader, &err);
}

void dev_set_text(struct reader *reader, enum setting_id id, const char *key, const char *text)
{
    struct err err;

    if (spec_set_text(reader->spec, id, key, text, reader->origin, &err) < 0)
        dev_fail(reader, &err);
}

/* Whether the item is there and of one of these types. Any other type but null is a problem. */
bool dev_has_type(struct reader *reader, const cJSON *item, const char *name, int types)
{
    static const struct {
        int type;
        const char *word;
    } words[] = {{cJSON_True, "a boolean"},
                 {cJSON_Number, "a number"},
                 {cJSON_String, "text"},
                 {cJSON_Array, "a list"},
                 {cJSON_Object, "an object"}};
    struct list wanted = {0};

    if (!item || cJSON_IsNull(item))
        return false;
    if (item->type & types)
        return true;
    for (size_t i = 0; i < COUNT(words); i++)
        if (types & words[i].type)
            list_add(&wanted, words[i].word);
    dev_complain(reader, fmt("%s must be %s", name, list_join(wanted, " or ")));
    return false;
}

const cJSON *dev_member(struct reader *reader, const char *path, int types)
{
    const cJSON *item = json_at(reader->part, path);

    return dev_has_type(reader, item, list_join(list_split(path, "/"), "."), types) ? item : NULL;
}

/* True of null, false, and what is empty. Nothing is lost when such a member is left out. */
bool dev_says_nothing(const cJSON *item)
{
    return cJSON_IsNull(item) || cJSON_IsFalse(item) || streq(cJSON_GetStringValue(item), "") ||
           ((cJSON_IsArray(item) || cJSON_IsObject(item)) && !item->child);
}

const char *dev_text(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : cJSON_PrintUnformatted(item);
}

const char *dev_text_at(struct reader *reader, const char *path)
{
    const cJSON *item = dev_member(reader, path, cJSON_String);

    return item ? dev_expand(reader, item->valuestring) : NULL;
}

/* ${KIND[:NAME[:FALLBACK]]} */
struct reference {
    const char *whole, *kind, *name, *fallback;
};

/* Takes the next reference off `text`, and adds what stands before it to `plain`. */
static bool next_reference(const char **text, struct buf *plain, struct reference *found)
{
    const char *start = strstr(*text, "${"), *end = start ? strchr(start, '}') : NULL;

    buf_add(plain, *text, end ? (size_t)(start - *text) : strlen(*text));
    if (!end)
        return false;
    char *rest = text_copy(start + 2, (size_t)(end - start - 2));
    found->whole = fmt("%s", rest);
    found->kind = strsep(&rest, ":");
    found->name = strsep(&rest, ":");
    found->fallback = rest ? rest : "";
    *text = end + 1;
    return true;
}

/* A reference that the specification lacks stays as it is, since it may be a shell's. */
static const char *value_of(struct reader *reader, struct reference reference)
{
    if (reference.name && list_has(LIST("localEnv", "env", "containerEnv"), reference.kind)) {
        dev_ignore(reader,
                   fmt("${%s:%s}", streq(reference.kind, "env") ? "localEnv" : reference.kind,
                       reference.name));
        return reference.fallback;
    }
    const char *value =
        list_lookup(LIST(fmt("localWorkspaceFolder=%s", reader->local),
                         fmt("localWorkspaceFolderBasename=%s", path_name(reader->local)),
                         fmt("containerWorkspaceFolder=%s", reader->inside),
                         fmt("containerWorkspaceFolderBasename=%s", path_name(reader->inside)),
                         fmt("devcontainerId=%s", digest_of(LIST(reader->own->file)))),
                    reference.whole);
    return value ? value : fmt("${%s}", reference.whole);
}

const char *dev_expand(struct reader *reader, const char *text)
{
    struct reference reference;
    struct buf out = {0};

    while (next_reference(&text, &out, &reference))
        buf_str(&out, value_of(reader, reference));
    return buf_text(&out);
}

/* Shell text for a variable's value. It needs no program but the shell. */
static const char *shell_lookup(const char *name, const char *fallback)
{
    if (!*fallback)
        return fmt("\"${%s-}\"", name);
    return fmt("\"${%s-}$([ \"${%s+set}\" ] || printf %%s %s)\"", name, name,
               shell_quoted(fallback));
}

/* Returns the text as one shell word, in which the container fills in ${containerEnv:NAME}. */
const char *dev_shell_word(struct reader *reader, const char *text)
{
    struct reference reference;
    struct buf out = {0}, plain = {0};

    while (next_reference(&text, &plain, &reference)) {
        if (!streq(reference.kind, "containerEnv") || !reference.name || !*reference.name ||
            parse_variable(&(struct value){.text = reference.name}, &(struct err){0}) < 0) {
            buf_str(&plain, value_of(reader, reference));
            continue;
        }
        buf_fmt(&out, "%s%s", shell_quoted(buf_text(&plain)),
                shell_lookup(reference.name, reference.fallback));
        plain = (struct buf){0};
    }
    return fmt("%s%s", buf_text(&out), shell_quoted(buf_text(&plain)));
}
