/*
 * Learns the engine's capabilities from /info. That is slow, so dbox caches the answer until the
 * engine's socket changes.
 */
#include "engine/engine.h"

#include <sys/utsname.h>

/* The capabilities of an ordinary Docker, for use until dbox has asked an engine. */
struct capabilities capabilities_assumed(void)
{
    return (struct capabilities){.uid = (int)getuid(),
                                 .gid = (int)getgid(),
                                 .has_our_kernel = true,
                                 .limits_memory = true,
                                 .limits_cpus = true,
                                 .limits_pids = true};
}

/* The cache's key. Raise the leading number when `ask` changes, so that old caches are ignored. */
static const char *socket_identity(const struct endpoint *endpoint)
{
    const char *socket = endpoint->socket;
    struct stat info;

    /* Nothing here shows that an engine elsewhere has restarted, so it is asked every hour. */
    if (starts_with(endpoint->name, "ssh://"))
        return fmt("5-%lld", (long long)time(NULL) / 3600);
    if (!socket || stat(socket, &info) < 0)
        return NULL;
    return fmt("5-%llu-%lld", (unsigned long long)info.st_ino, (long long)info.st_mtime);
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

/* An engine in a virtual machine has another kernel, and sees our files through a file share. */
static bool has_our_kernel(const cJSON *info)
{
    struct utsname ours;

    return uname(&ours) == 0 && streq(json_text(info, "KernelVersion"), ours.release);
}

/* Returns the processor as uname names it. Docker reports that name, but Podman reports Go's. */
static const char *processor_of(const cJSON *info)
{
    const char *name = json_text(info, "Architecture");

    if (streq(name, "amd64") || streq(name, "arm64"))
        return streq(name, "amd64") ? "x86_64" : "aarch64";
    return text_is_made_of(name, "_") ? name : "unknown";
}

/* Asks the engine for /info, and adds a word to `words` for each fact that dbox caches. */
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
    list_add(words, fmt("processor=%s", processor_of(reply.json)));
    cJSON_ArrayForEach (option, json_at(reply.json, "SecurityOptions"))
        list_extend(words, list_split(json_text(option, ""), ", "));
    cJSON_ArrayForEach (option, json_at(reply.json, "DriverStatus"))
        if (starts_with(json_text(option, "1"), "io.containerd.snapshotter"))
            list_add(words, "containerd-store");
    if (has_our_kernel(reply.json))
        list_add(words, "our-kernel");
    if (maps_caller_to_root(reply.json))
        list_add(words, "caller-is-root");
    /* Docker's snap is known by its base system, or by its default data directory. */
    if (starts_with(json_text(reply.json, "OperatingSystem"), "Ubuntu Core") ||
        starts_with(json_text(reply.json, "DockerRootDir"), "/var/snap/"))
        list_add(words, "snap");
    /* Podman reports rootless mode here. On cgroup v1 it then claims limits that it cannot set. */
    if (cJSON_IsTrue(json_at(reply.json, "Rootless"))) {
        list_add(words, "name=rootless");
        if (streq(json_text(reply.json, "CgroupVersion"), "1"))
            return 0;
    }
    FOR_EACH_TEXT (name, LIST("MemoryLimit", "CpuCfsQuota", "PidsLimit"))
        if (cJSON_IsTrue(json_at(reply.json, name)))
            list_add(words, name);
    /* On cgroup v2 Podman wrongly denies CPU quotas. Its runtime fails if it cannot set one. */
    if (engine->podman && streq(json_text(reply.json, "CgroupVersion"), "2"))
        list_add(words, "CpuCfsQuota");
    return 0;
}

/*
 * The user's supplementary groups, which give access to shared folders. On macOS the engine's file
 * sharing decides access, so none are needed.
 */
static struct list other_groups(void)
{
    struct list groups = {0};
#ifndef __APPLE__
    int count = getgroups(0, NULL);
    gid_t *ids = arena_alloc(sizeof(gid_t) * (size_t)(count + 1));

    for (count = getgroups(count, ids); count-- > 0;)
        if (ids[count] != getgid())
            list_add(&groups, fmt("%u", (unsigned)ids[count]));
    list_sort_unique(&groups);
#endif
    return groups;
}

/* Sets engine->can. */
int engine_learn(struct engine *engine, struct err *err)
{
    const char *path = path_join(engine->state_dir, "capabilities");
    const char *identity = socket_identity(&engine->endpoint);
    struct list words = list_split(file_peek(path), " ");
    struct capabilities *can = &engine->can;

    if (!identity || !list_has(words, identity)) {
        words = LIST(identity);
        if (ask(engine, &words, err) < 0)
            return -1;
        if (identity)
            file_replace(path, list_join(words, " "), &(struct err){0});
    }
    *can = capabilities_assumed();
    can->processor = list_lookup(words, "processor");
    can->has_our_kernel = list_has(words, "our-kernel");
    can->rootless = list_has(words, "name=rootless");
    /* Older Podmans do not report SELinux. Assuming it does no harm where there is none. */
    can->selinux = list_has(words, "name=selinux") || engine->podman;
    can->remaps_users = list_has(words, "name=userns");
    /*
     * With no-new-privileges, AppArmor lets the snap's runc start no program. Podman's crun stacks
     * its own profile on the container's instead, and that pair blocks signals.
     */
    can->breaks_no_new_privileges = list_has(words, "name=apparmor") &&
                                    (list_has(words, "snap") || (engine->podman && !can->rootless));
    can->containerd_store = list_has(words, "containerd-store");
    can->limits_memory = list_has(words, "MemoryLimit");
    can->limits_cpus = list_has(words, "CpuCfsQuota");
    can->limits_pids = list_has(words, "PidsLimit");
    /* A remote engine keeps files in dbox's own volumes, so any fixed uid will do. */
    if (engine->is_remote)
        can->uid = can->gid = 1000;
    if (engine->cluster) {
        *can = (struct capabilities){can->uid,
                                     can->gid,
                                     .processor = can->processor,
                                     .containerd_store = can->containerd_store,
                                     .limits_memory = true,
                                     .limits_cpus = true};
        return 0;
    }
    /* Under rootless Docker, the container's root is the caller. */
    if ((can->rootless && !engine->podman) || list_has(words, "caller-is-root"))
        can->uid = can->gid = 0;
    /* A rootless engine cannot map the user's supplementary groups. */
    if (!can->rootless && !list_has(words, "caller-is-root") && !engine->is_remote)
        can->groups = other_groups();
    return 0;
}

/* Adds the security options that all of dbox's containers have to a HostConfig. */
void engine_confine(const struct engine *engine, bool adds_capabilities, cJSON *host)
{
    const struct capabilities *can = &engine->can;
    struct list options = {0};

    /*
     * A user other than root gains a capability only from a program's file, and no-new-privileges
     * would forbid that. dbox-inside sets the flag too, by the same rule, on every engine. The
     * engine's also covers what dbox does not start, such as the user's own `docker exec`.
     */
    if ((!adds_capabilities || can->uid == 0) && !can->breaks_no_new_privileges)
        list_add(&options, "no-new-privileges");
    /* The other way to make mounts work, relabelling, would alter the user's files. */
    if (can->selinux)
        list_add(&options, "label=disable");
    json_set_list(host, "SecurityOpt", options);
    json_set_list(host, "CapDrop", LIST("ALL"));
    if (engine->podman && can->rootless)
        json_set_text(host, "UsernsMode", "keep-id");
    else if (can->remaps_users)
        json_set_text(host, "UsernsMode", "host");
}
