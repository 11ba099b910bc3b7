/* The failures that engines tell apart only by wording. No other file matches their messages. */
#include "engine/engine.h"

static const struct {
    const char *words;
    enum err_kind kind;
} phrases[] = {
    {"source path does not exist", ERR_UNSEEN_PATH}, /* Docker */
    {"ounts denied", ERR_UNSEEN_PATH},               /* Docker Desktop, with either "m" */
    {"statfs /", ERR_UNSEEN_PATH},                   /* Podman */
    /* Podman has mounted an empty folder in the sandbox's place, so there is no dbox-inside. */
    {"invoke a command that was not found", ERR_UNSEEN_PATH},
    /* For the same reason it lacks the launcher's mount point, and cannot make that. */
    {"/merged/sandbox/", ERR_UNSEEN_PATH},
    {"address already in use", ERR_PORT_TAKEN},
    {"port is already allocated", ERR_PORT_TAKEN},
    {"is too old", ERR_OLD_CLIENT},
    /* Podman 4.3 kills a build step when the thread that started it happens to end. */
    {"while running runtime: signal: killed", ERR_PASSING},
    /* Podman's search of the build cache trips over an image that is being removed just then. */
    {"layer not known", ERR_PASSING},
};

enum err_kind engine_kind_of(const char *message)
{
    for (size_t i = 0; i < COUNT(phrases); i++)
        if (strstr(message, phrases[i].words))
            return phrases[i].kind;
    return ERR_PLAIN;
}

/* Whether a failure of the kind ERR_PORT_TAKEN is about this port of the host. */
bool engine_blames_port(const struct err *err, int port)
{
    const char *number = fmt(":%d", port), *at = strstr(err->message, number);

    return at && strspn(at + strlen(number), "0123456789") == 0;
}

/* Docker quotes a failed build step whole. Returns the part after that, or NULL. */
const char *engine_step_result(const struct err *err)
{
    return strstr(err->message, "returned a non-zero");
}
