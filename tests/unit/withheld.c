/* Holding back what a survey has found. */
#include "project/planning.h"
#include "unit.h"

TEST(hook_that_the_run_has_removed_since_is_no_reason_to_end_it)
{
    const char *dir = mkdtemp(fmt("/tmp/dbox-unit.XXXXXX"));
    struct host host = {.state = dir};
    struct slot slot = {.dir = dir, .container = "run"};
    struct err err = {0};

    assert_non_null(dir);
    FOR_EACH_TEXT (name, LIST("pre-commit", "worktree/pre-commit"))
        assert_int_equal(withhold_files(&host, &slot, LIST(path_join(dir, name)), NULL, &err), 0);
    assert_null(err.message);
    assert_false(path_exists(path_join(dir, "withheld")));
    tree_remove(dir);
}
