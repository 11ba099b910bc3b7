/* A destination of allow_hosts: a range prints as a text that reads back as the same range. */
#include "wire/ranges.h"
#include "fuzz.h"

void check_input(const char *data, size_t len)
{
    const char *text = text_copy(data, len);
    struct destination destination;
    char printed[RANGE_TEXT];
    struct range again;

    if (!destination_parse(text, &destination))
        return;
    assert(destination.port >= 0 && destination.port <= UINT16_MAX);
    if (*destination.name) {
        assert(starts_with(text, destination.name) && !strpbrk(destination.name, "/:"));
        return;
    }
    assert(range_parse(range_print(destination.range, printed), &again));
    assert(memcmp(&again, &destination.range, sizeof(again)) == 0 && range_holds(again, again));
}
