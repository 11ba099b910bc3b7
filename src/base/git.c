/* Builds the command line for the host's git. Every call of git on the host starts here. */
#include "base/base.h"

/*
 * Unless the target is `as_user`, git runs no hook or file monitor, fetches nothing, and ignores
 * the variables that would point it at another repository, as they do when a hook starts dbox.
 */
struct list git_argv(struct git_target target, struct list words)
{
    const char *const places[][2] = {{"GIT_DIR", target.git_dir},
                                     {"GIT_WORK_TREE", target.work_tree},
                                     {"GIT_INDEX_FILE", target.index},
                                     {"GIT_OBJECT_DIRECTORY", target.objects}};
    struct list argv = LIST("git");

    if (!target.as_user) {
        argv = list_split("env -u GIT_DIR -u GIT_WORK_TREE -u GIT_INDEX_FILE -u GIT_COMMON_DIR "
                          "-u GIT_OBJECT_DIRECTORY GIT_ALLOW_PROTOCOL=none "
                          "GIT_NO_REPLACE_OBJECTS=1 GIT_FLUSH=1",
                          " ");
        for (size_t i = 0; i < COUNT(places); i++)
            if (places[i][1])
                list_add(&argv, fmt("%s=%s", places[i][0], places[i][1]));
        list_extend(&argv, list_split("git -c core.fsmonitor= -c core.hooksPath=/dev/null "
                                      "-c core.splitIndex=false -c gc.auto=0 "
                                      "-c maintenance.auto=false -c log.showSignature=false",
                                      " "));
    }
    if (target.dir)
        list_extend(&argv, LIST("-C", target.dir));
    list_extend(&argv, words);
    return argv;
}
