/* --wait: returns once a run waits for the user, or has ended. */
#include "cli/cli.h"

enum { POLL_MS = 100, RECONNECT_MS = 10000 };

/* Adds the runs that a word names, or with none all of this project's, and what to call each. */
static int add_runs(const struct host *host, const char *word, struct list *names,
                    struct list *words, struct err *err)
{
    size_t before = names->len;

    FOR_EACH_RUN (run, host) {
        if (!run_is_ours(host, run) ||
            !(streq(run->name, word) ||
              (run_is_here(host, run) && (!word || streq(run->workspace, word)))))
            continue;
        list_add(names, run->name);
        list_add(words, word ? word : run_short_name(host, run));
    }
    if (names->len > before)
        return 0;
    err_set(err, "there is no run %s", word ? fmt("'%s'", word) : "in this project");
    return with_hint(err, "`d --ps` lists them");
}

/* A run that is not kept leaves no record, so one that is gone has ended. */
static bool needs_user(const struct host *host, const char *name, bool may_reconnect)
{
    FOR_EACH_RUN (run, host) {
        if (!streq(run->name, name))
            continue;
        if (run->state == RUN_AWAY && may_reconnect)
            run_reconnect(host, run, &(struct err){0});
        return run->state == RUN_RUNNING ? run->activity.is_waiting : run->state != RUN_AWAY;
    }
    return true;
}

int verb_wait(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct list names = {0}, words = {0};

    if (add_runs(host, command->word, &names, &words, err) < 0)
        return -1;
    FOR_EACH_TEXT (word, command->invocation.args)
        if (add_runs(host, word, &names, &words, err) < 0)
            return -1;
    for (int waited_ms = 0;; waited_ms = (waited_ms + POLL_MS) % RECONNECT_MS, sleep_ms(POLL_MS)) {
        uint64_t mark = arena_mark();

        for (size_t i = 0; i < names.len; i++) {
            if (needs_user(host, names.at[i], waited_ms == 0)) {
                puts(words.at[i]);
                return 0;
            }
        }
        if (waited_ms > 0) /* a reconnection leaves things that the engine's code goes on using */
            arena_release(mark);
    }
}
