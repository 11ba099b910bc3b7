/*
 * The host's part of `network = "internet"`, whose rules are in src/inside/firewall.h. The engine
 * starts such a container as root, in the launcher, which gives that up before anything else runs.
 */
#include "network/network.h"

/* A cluster keeps its own policy, and a companion is behind its run's firewall. */
bool firewall_is_wanted(const struct engine *engine, const struct spec *spec)
{
    return spec_is_internet(spec) && !engine->cluster && !spec->is_companion;
}

/* Refuses the capabilities with which a process could change the rules or send past them. */
int firewall_check_grants(const struct spec *spec, struct err *err)
{
    FOR_EACH_VALUE (entry, spec, S_CAP_ADD) {
        if (!text_matches(
                "NET_ADMIN NET_RAW BPF SYS_ADMIN SYS_BOOT SYS_MODULE SYS_PTRACE SYS_RAWIO",
                entry->key, 0))
            continue;
        err_set(err, "with the capability %s, the tool could reach your machine and your network",
                entry->key);
        err->hint = "remove it, or choose network = \"bridge\" to leave them open";
        return with_origin(err, entry->origin);
    }
    return 0;
}

/* It has the launcher and its file `hosts`. */
const char *firewall_dir(const struct slot *slot)
{
    return path_join(slot->sandbox, "firewall");
}

/*
 * The launcher runs as root, so no other mount may come to lie on it, wherever a symlink leads
 * that one. Engines mount the deepest target last, and no image can foresee this one's name.
 */
struct mount firewall_mount(struct mounts others, const struct slot *slot)
{
    const char *dir = SANDBOX;

    FOR_EACH_MOUNT (other, others)
        while (list_split(dir, "/").len < list_split(other->target, "/").len)
            dir = path_join(dir, "_");
    return (struct mount){.source = firewall_dir(slot),
                          .target = path_join(dir, slot->id),
                          .kind = V_DIR,
                          .readonly = true};
}

/* The monitor is not the user, so anyone may read these. Call after stage_inside. */
int firewall_stage(const struct slot *slot, struct mount mount, struct list hosts, struct err *err)
{
    const char *inside = path_join(slot->sandbox, "dbox-inside"),
               *launcher = path_join(mount.source, "dbox-inside"),
               *point = path_join(slot->sandbox, path_below(SANDBOX, mount.target));

    if (dir_make(mount.source, 0755, err) < 0 || dir_make(point, 0755, err) < 0)
        return -1;
    for (const char *dir = point; path_below(slot->sandbox, dir); dir = path_parent(dir))
        chmod(dir, 0755);
    if (chmod(mount.source, 0755) < 0 ||
        (link(inside, launcher) < 0 && path_copy(inside, launcher, err) < 0))
        return fail_errno(err, "cannot create %s", launcher);
    return hosts_write(mount.source, hosts, err);
}

/* Has the engine start the launcher first, with the capabilities that it needs and then drops. */
void firewall_add_launcher(const struct engine *engine, struct mount mount, cJSON *request)
{
    cJSON *added = json_at(request, "HostConfig/CapAdd"), *command = json_at(request, "Cmd");
    struct list borrowed = {0};

    FOR_EACH_TEXT (name, LIST("NET_ADMIN", "SETUID", "SETPCAP"))
        if (!list_has(json_texts(added), name))
            list_add(&borrowed, name);
    FOR_EACH_TEXT (name, borrowed)
        cJSON_AddItemToArray(added, cJSON_CreateString(name));
    cJSON_InsertItemInArray(command, 0, cJSON_CreateString(json_text(request, "Entrypoint/0")));
    cJSON_ReplaceItemInObject(request, "User", cJSON_CreateString(fmt("0:%d", engine->can.gid)));
    cJSON_ReplaceItemInObject(
        request, "Entrypoint",
        json_list(LIST(path_join(mount.target, "dbox-inside"), "launch", fmt("%d", engine->can.uid),
                       list_join(borrowed, ","))));
}

/* Has the monitor of a running container read its file `hosts` again. */
int firewall_reopen(struct engine *engine, const struct slot *slot, struct err *err)
{
    const char *hosts = file_peek(path_join(firewall_dir(slot), HOSTS_FILE)), *id;
    struct list argv = LIST(SANDBOX "/dbox-inside", "reopen", SANDBOX "/firewall/" HOSTS_FILE,
                            fmt("%zu", hosts ? strlen(hosts) : 0));
    struct stream stream;

    if (exec_start(engine, slot->container, argv, &id, &stream, err) < 0)
        return -1;
    int result = stream_read_rest(engine, &stream, &(struct buf){0}, err);
    stream_close(&stream);
    if (result == 0 && (result = exec_status(engine, id, err)) > 0)
        return fail(err, "the monitor of its firewall does not answer");
    return result;
}
