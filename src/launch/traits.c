/* What kind of engine this is. Asking is slow, so the answer is kept until its socket changes. */
#include "launch/launch.h"

#include <sys/stat.h>
#include <unistd.h>

const char *engine_state_dir(const struct engine *engine, const struct host *host)
{
    return fmt("%s/engines/%s", host->state, digest_of(LIST(engine->endpoint.name)));
}

/* Those of an ordinary Docker, for describing a request without an engine. */
struct traits traits_assumed(void)
{
    return (struct traits){.uid = (int)getuid(),
                           .gid = (int)getgid(),
                           .limits_memory = true,
                           .limits_cpus = true,
                           .limits_pids = true};
}

/* The number changes with what `ask` notes, so that an older dbox's notes are not taken for ours.
 */
static const char *socket_identity(const char *socket)
{
    struct stat info;

    if (!socket || stat(socket, &info) < 0)
        return NULL;
    return fmt("2-%llu-%lld", (unsigned long long)info.st_ino, (long long)info.st_mtime);
}

/*
 * Docker Desktop for Linux shows the caller's files as root's, and lets nobody else use them. Its
 * editions for macOS and WSL let the caller's uid through.
 */
static bool maps_caller_to_root(const cJSON *info)
{
#ifdef __APPLE__
    (void)info;
    return false;
#else
    return starts_with(json_text(info, "OperatingSystem"), "Docker Desktop") &&
           !strstr(text_upper(json_text(info, "KernelVersion")), "MICROSOFT");
#endif
}

static int ask(struct engine *engine, struct list *words, struct err *err)
{
    struct reply reply;
    const cJSON *option;

    if (engine_get(engine, "/info", &reply, err) < 0)
        return -1;
    if (!*json_text(reply.json, "OSType"))
        return engine_lost(engine, "does not say what kind of engine it is", err);
    if (!streq(json_text(reply.json, "OSType"), "linux")) {
        err_set(err, "the engine at %s does not run Linux containers", engine->endpoint.name);
        return with_hint(err, "switch it to Linux containers, or choose another engine");
    }
    cJSON_ArrayForEach (option, json_at(reply.json, "SecurityOptions"))
        list_extend(words, list_split(json_text(option, ""), ", "));
    cJSON_ArrayForEach (option, json_at(reply.json, "DriverStatus"))
        if (starts_with(json_text(cJSON_GetArrayItem(option, 1), ""), "io.containerd.snapshotter"))
            list_add(words, "containerd-store");
    if (maps_caller_to_root(reply.json))
        list_add(words, "caller-is-root");
    /* Podman says so outside SecurityOptions, and claims limits that cgroup v1 denies it. */
    if (cJSON_IsTrue(json_at(reply.json, "Rootless"))) {
        list_add(words, "name=rootless");
        if (streq(json_text(reply.json, "CgroupVersion"), "1"))
            return 0;
    }
    FOR_EACH_TEXT (name, LIST("MemoryLimit", "CpuCfsQuota", "PidsLimit"))
        if (cJSON_IsTrue(json_at(reply.json, name)))
            list_add(words, name);
    /* It looks for a file of cgroup v1. On v2 its runtime refuses a quota that it cannot set. */
    if (engine->podman && streq(json_text(reply.json, "CgroupVersion"), "2"))
        list_add(words, "CpuCfsQuota");
    return 0;
}

int traits_find(struct engine *engine, const struct host *host, struct traits *traits,
                struct err *err)
{
    const char *path = path_join(engine_state_dir(engine, host), "traits");
    const char *identity = socket_identity(engine->endpoint.socket), *kept = file_peek(path);
    struct list words = list_split(kept ? kept : "", " ");
    struct err ignored;

    if (!identity || !list_has(words, identity)) {
        words = LIST(identity);
        if (ask(engine, &words, err) < 0)
            return -1;
        if (identity)
            file_replace(path, list_join(words, " "), &ignored);
    }
    *traits = traits_assumed();
    traits->podman = engine->podman;
    traits->rootless = list_has(words, "name=rootless");
    /* Older Podmans do not say, and without SELinux the answer to it changes nothing. */
    traits->selinux = list_has(words, "name=selinux") || engine->podman;
    traits->remaps_users = list_has(words, "name=userns");
    traits->containerd_store = list_has(words, "containerd-store");
    traits->limits_memory = list_has(words, "MemoryLimit");
    traits->limits_cpus = list_has(words, "CpuCfsQuota");
    traits->limits_pids = list_has(words, "PidsLimit");
    /* Under rootless Docker, the container's root is the caller. */
    if ((traits->rootless && !traits->podman) || list_has(words, "caller-is-root"))
        traits->uid = traits->gid = 0;
    return 0;
}
