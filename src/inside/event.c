/*
 * dbox-event, by which a tool tells the host of its turns. An agent's hook runs it, so it succeeds
 * whatever becomes of the event, and never takes longer than EVENT_SECONDS.
 */
#include "inside/inside.h"

enum { RETRY_MS = 2000, TEXT_LIMIT = 1000 };

static void give_up(int number)
{
    (void)number;
    _exit(0);
}

/* Returns false if the host did not answer. */
static bool deliver(const char *socket_path, char **words)
{
    int fd = local_connect(socket_path);

    return fd >= 0 && call_over(fd, words) >= 0;
}

/*
 * A run on another machine goes on without its link, and must not count as working for ever after.
 * So the event is repeated in the background, until it arrives or a newer one takes its place.
 */
static void deliver_later(const char *socket_path, char **words, const char *newest, const char *id)
{
    if (fork() != 0)
        return;
    process_detach();
    do
        poll(NULL, 0, RETRY_MS);
    while (streq(read_whole(newest, &(size_t){0}), id) && !deliver(socket_path, words));
}

static bool is_usage_right(char **args)
{
    return streq(args[0], "prompt") ||
           ((streq(args[0], "done") || streq(args[0], "waiting")) && !args[1]);
}

/* `script` is the file whose first line started this. Its second line names the host's socket. */
int event_send(const char *script, char **args)
{
    char *lines = read_whole(script, &(size_t){0});
    const char *id = text("%d", getpid()), *prompt = "";

    if (!is_usage_right(args)) {
        say("usage: dbox-event prompt [TEXT] | done | waiting");
        return 1;
    }
    strsep(&lines, "\n");
    const char *socket_path = strsep(&lines, "\n"), *newest = text("%s.newest", socket_path);
    if (!socket_path || access(socket_path, F_OK) < 0) /* as in a service, where nobody listens */
        return 0;
    for (char **word = args + 1; *word && strlen(prompt) < TEXT_LIMIT; word++)
        prompt = text("%s%s%.*s", prompt, *prompt ? " " : "", TEXT_LIMIT, *word);

    char *words[] = {(char *)EVENT_COMMAND, args[0], (char *)prompt, NULL, NULL};
    FILE *note = fopen(newest, "we");
    if (note) {
        fputs(id, note);
        fclose(note);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGALRM, give_up);
    alarm(EVENT_SECONDS);
    if (deliver(socket_path, words))
        return 0;
    words[3] = (char *)"late";
    deliver_later(socket_path, words, newest, id);
    return 0;
}
