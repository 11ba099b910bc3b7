/* Runs every enrolled test, or those whose names match the glob in the first argument. */
#include "unit.h"

static struct CMUnitTest *tests;
static size_t test_count;

void enrol(struct CMUnitTest test)
{
    tests = arena_resize(tests, (test_count + 1) * sizeof(test));
    tests[test_count++] = test;
}

const char *repeated(const char *text, size_t times)
{
    struct buf all = {0};

    while (times-- > 0)
        buf_str(&all, text);
    return buf_text(&all);
}

const char *shown(struct list list)
{
    return list_join(list, "|");
}

/* One a line, as "LINE: error: MESSAGE (HINT)". */
const char *problems_of(const struct spec *spec)
{
    struct buf all = {0};

    for (const struct problem *problem = spec->problems; problem; problem = problem->next)
        buf_fmt(&all, "%d: %s: %s (%s)\n", problem->err.origin.line,
                problem->is_warning ? "warning" : "error", problem->err.message,
                problem->err.hint ? problem->err.hint : "");
    return buf_text(&all);
}

int main(int argc, char **argv)
{
    sample_environment();
    json_use_arena();
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests("unit", tests, test_count, NULL, NULL) != 0;
}
