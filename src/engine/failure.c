/* How long dbox waits for an engine, and what it says when one fails or refuses. */
#include "engine/engine.h"

enum {
    IDLE_TIMEOUTS = 20, /* how many timeouts long a build or a pull may print nothing */
    INTERRUPTED_TIMEOUT_MS = 10000,
};

/* Whether a wait has passed the timeout, which is shorter once the user has interrupted dbox. */
bool engine_too_slow(const struct engine *engine, int64_t waited_ms)
{
    if (waited_ms > INTERRUPTED_TIMEOUT_MS && engine->interrupted && engine->interrupted())
        return true;
    return waited_ms > engine->timeout_ms;
}

/* A copy with a short timeout, for an answer that comes at once or never. */
struct engine engine_hurried(const struct engine *engine)
{
    struct engine hurried = *engine;

    hurried.timeout_ms = MIN(engine->timeout_ms, INTERRUPTED_TIMEOUT_MS);
    return hurried;
}

/* Fails because the engine is gone or broken. `reason` completes "the engine at X ...". */
int engine_lost(const struct engine *engine, const char *reason, struct err *err)
{
    err_set(err, "the engine at %s %s", engine->endpoint.name, reason);
    err->kind = ERR_ENGINE_LOST;
    return with_hint(err, "check that it is running, and see its log; `%s --doctor` tests it",
                     command_on(engine->choice));
}

/*
 * Fails because the engine timed out. API 1.41 is Docker 20.10, whose network code can deadlock
 * when two containers end at once.
 */
int engine_silent(const struct engine *engine, struct err *err)
{
    engine_lost(engine, "does not answer", err);
    if (engine->podman || engine->newest_api != 41)
        return -1;
    return with_hint(err, "Docker before 20.10.27 can lock up when two containers end at once; "
                          "restart it, and upgrade it");
}

/* Turns an HTTP error reply into an error, with a hint if the cause is known. */
int engine_refusal(const struct engine *engine, const struct reply *reply, struct err *err)
{
    const char *message = json_text(reply->json, "message");

    if (!*message)
        message = list_join(list_split(fmt("%.300s", buf_text(&reply->body)), " \t\r\n"), " ");
    err_set(err, "the engine answered %ld: %s", reply->status, message);
    err->http_status = (int)reply->status;
    err->kind = engine_kind_of(message);
    if (err->kind == ERR_OLD_CLIENT)
        return with_hint(err, "this engine is newer than this dbox; update dbox");
    if (err->kind == ERR_UNSEEN_PATH)
        return with_hint(err, "the engine cannot see this machine's files; use a local engine, or "
                              "share the path with its virtual machine. Docker's snap sees your "
                              "home, but not /tmp or /opt");
    return reply->status < 500 ? -1
                               : with_hint(err, "its log may say more; `%s --doctor` tests it",
                                           command_on(engine->choice));
}

/* Fails once a build or a pull has been silent for too long. */
int engine_check_idle(const struct engine *engine, int64_t silent_ms, struct err *err)
{
    int64_t limit_ms = (int64_t)engine->timeout_ms * IDLE_TIMEOUTS;

    if (silent_ms <= limit_ms)
        return 0;
    err_set(err, "it printed nothing for %d seconds", (int)(limit_ms / 1000));
    return with_hint(err, "if it needs longer, raise DBOX_ENGINE_TIMEOUT");
}
