/* Collects an errand, and finds its items. */
#include "inside/inside.h"

#include <stdlib.h>
#include <string.h>

void errand_append(struct errand *errand, const char *data, size_t len)
{
    char *larger = realloc(errand->bytes, errand->len + len);

    if (!larger)
        die("allocate memory");
    memcpy(larger + errand->len, data, len);
    *errand = (struct errand){larger, errand->len + len};
}

/* Returns what is wrong with its form, or NULL. The other functions rely on this check. */
const char *errand_check(const struct errand *errand)
{
    if (errand->len == 0 || errand->bytes[errand->len - 1] != '\0')
        return "the errand is cut short";
    FOR_EACH_ITEM (item, errand) {
        /* An item that is passed over might be a guard. */
        if (!*item || !strchr(ITEM_LETTERS, *item))
            return "the errand has an item that this dbox-inside does not know";
        if ((*item == ITEM_SET || *item == ITEM_DEFAULT) && !strchr(item, '='))
            return "the errand has a variable without a value";
    }
    return errand_find(errand, ITEM_WORKDIR) ? NULL : "the errand does not name its folder";
}

/* The text of the first item with that letter, or NULL. */
const char *errand_find(const struct errand *errand, enum item letter)
{
    FOR_EACH_ITEM (item, errand)
        if (*item == (char)letter)
            return item + 1;
    return NULL;
}

/* The texts of all items with that letter, ending in NULL, with unused places before the first. */
char **errand_list(const struct errand *errand, enum item letter, size_t free_places)
{
    size_t count = free_places;

    FOR_EACH_ITEM (item, errand)
        count += *item == (char)letter;
    char **texts = calloc(count + 1, sizeof(*texts));
    if (!texts)
        die("allocate memory");
    count = free_places;
    FOR_EACH_ITEM (item, errand)
        if (*item == (char)letter)
            texts[count++] = (char *)item + 1;
    return texts;
}
