/* Growing bytes, and growing lists of strings. */
#include "base/base.h"

void buf_str(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_fmt(struct buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    buf_str(buf, vfmt(format, args));
    va_end(args);
}

/* Forgets the first len bytes. */
void buf_drop(struct buf *buf, size_t len)
{
    if (len == 0)
        return;
    buf->len -= len;
    memmove(buf->data, buf->data + len, buf->len + 1);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

/* The non-empty pieces between any of the separators. NULL has none. */
struct list list_split(const char *text, const char *separators)
{
    struct list pieces = {0};

    for (char *rest = fmt("%s", text ? text : ""), *piece; (piece = strsep(&rest, separators));)
        if (*piece)
            list_add(&pieces, piece);
    return pieces;
}

/* Keeps empty lines, so that line N is at index N - 1. NULL has no lines. */
struct list list_lines(const char *text)
{
    struct list lines = {0};

    for (char *rest = fmt("%s", text ? text : ""); rest && *rest;)
        list_add(&lines, strsep(&rest, "\n"));
    return lines;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void list_sort_unique(struct list *list)
{
    size_t kept = 1;

    if (list->len < 2)
        return;
    qsort(list->at, list->len, sizeof(*list->at), compare_texts);
    for (size_t i = 1; i < list->len; i++)
        if (!streq(list->at[i], list->at[kept - 1]))
            list->at[kept++] = list->at[i];
    list->at[list->len = kept] = NULL;
}

bool list_sorted_has(struct list sorted, const char *text)
{
    return sorted.len > 0 && bsearch(&text, sorted.at, sorted.len, sizeof(text), compare_texts);
}

const char *list_join(struct list list, const char *separator)
{
    struct buf joined = {0};

    for (size_t i = 0; i < list.len; i++) {
        buf_str(&joined, i ? separator : "");
        buf_str(&joined, list.at[i]);
    }
    return buf_text(&joined);
}

/* For a hint: a line for each of the first few. */
const char *list_for_people(struct list list)
{
    enum { MOST = 20 };
    struct list lines = {0};

    for (size_t i = 0; i < list.len && i < MOST; i++)
        list_add(&lines, fmt("  %s", text_printable(list.at[i])));
    if (list.len > MOST)
        list_add(&lines, fmt("  and %zu more", list.len - MOST));
    return list_join(lines, "\n");
}

/* Levenshtein distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t width = strlen(b), *row = arena_alloc((width + 1) * sizeof(*row));

    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t change =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(change, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

/* Detects two swapped letters, which list_nearest counts as one typo rather than two edits. */
static bool is_swap(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a && *b && a[0] == b[1] && a[1] == b[0] && streq(a + 2, b + 2);
}

/* What the typo most likely meant, or NULL if nothing is close. */
const char *list_nearest(struct list list, const char *typo)
{
    size_t len = strlen(typo), best = len < 4 ? 2 : 3;
    const char *nearest = NULL;

    if (len > 64)
        return NULL;
    FOR_EACH_TEXT (text, list) {
        size_t distance = is_swap(typo, text) ? 1 : edit_distance(typo, text);
        if (distance < best) {
            best = distance;
            nearest = text;
        }
    }
    return nearest;
}

/* As one word of a shell command. */
const char *shell_quoted(const char *word)
{
    struct buf quoted = {0};

    if (*word && text_is_made_of(word, "/._-"))
        return word;
    for (; *word; word++)
        buf_str(&quoted, *word == '\'' ? "'\\''" : text_copy(word, 1));
    return fmt("'%s'", buf_text(&quoted));
}
