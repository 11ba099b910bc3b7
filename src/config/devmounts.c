/* The members of a devcontainer.json that say where the project is mounted, and its volumes. */
#include "config/devreader.h"

/* A mount is an object, or text as for `docker run --mount`. Returns NAME=VALUE for each option. */
static struct list options_of(struct reader *reader, const cJSON *mount)
{
    struct list options = {0};
    const cJSON *option;

    FOR_EACH_TEXT (word, list_split(cJSON_GetStringValue(mount), ","))
        list_add(&options, dev_expand(reader, text_trim(word)));
    cJSON_ArrayForEach (option, mount)
        list_add(&options, fmt("%s=%s", option->string, dev_expand(reader, dev_text(option))));
    return options;
}

/* An option has several spellings. */
static const char *option_in(struct list options, struct list names)
{
    FOR_EACH_TEXT (name, names)
        if (list_lookup(options, name))
            return list_lookup(options, name);
    return NULL;
}

static const char *target_in(struct list options)
{
    return option_in(options, LIST("target", "destination", "dst"));
}

/* Engines no longer act on `consistency` either. */
static void ignore_other_options(struct reader *reader, struct list options)
{
    struct list known =
        LIST("type", "source", "src", "target", "destination", "dst", "consistency");

    FOR_EACH_TEXT (option, options)
        if (*option && !list_has(known, text_before(option, "=")))
            dev_ignore(reader, fmt("%s on %s", option, target_in(options)));
}

/* True of a mount in which the tool keeps something of its profile, such as a login. */
bool dev_is_state(const struct mount *mount)
{
    return mount && mount->entry->layer != L_PROJECT && !mount->entry->value->is_project &&
           (mount->kind != V_SCRATCH || mount_is_volume(*mount)) &&
           path_below(CONTAINER_HOME, mount->target);
}

/*
 * True if a mount there would hide what the tool needs: its home, its programs, its state, or
 * another mount of the user's. A mount around one of the user's hides nothing, as that stays on
 * top.
 */
static bool would_hide(const struct reader *reader, const char *target)
{
    const struct mount *holder = mounts_holding(&reader->mounts, target);

    FOR_EACH_TEXT (needed, LIST(CONTAINER_HOME, "/bin", "/lib", "/usr/bin", "/usr/lib"))
        if (path_below(target, needed))
            return true;
    return paths_overlap(target, PORTABLE_DIR) || dev_is_state(holder) ||
           (holder && holder->kind != V_SCRATCH && streq(holder->target, target));
}

/* Where workspaceMount puts the project, or NULL. */
static const char *workspace_target(struct reader *reader)
{
    struct list options = options_of(reader, dev_member(reader, "workspaceMount", cJSON_String));
    const char *source = option_in(options, LIST("source", "src")), *target = target_in(options);

    if (source && target && target[0] == '/' &&
        streq(path_absolute(reader->local, source), reader->local)) {
        ignore_other_options(reader, options);
        return path_clean(target);
    }
    if (options.len > 0)
        dev_ignore(reader, "workspaceMount");
    return NULL;
}

/* Moves the tool's mount of the project to `target`. Returns false if it has to stay. */
static bool move_project(struct reader *reader, const char *target)
{
    const struct host *host = &reader->spec->host;
    const struct entry *mounted = spec_entry(reader->spec, S_MOUNTS, host->cwd);
    const char *below = path_below(reader->own->folder, path_real(host->cwd));
    bool is_whole = spec_number(reader->first, S_REPOSITORY) != 0;

    if (!mounted || !below || (is_whole && !streq(reader->local, host->repo)) ||
        (!streq(target, reader->local) && would_hide(reader, target)))
        return false;
    struct value value = *mounted->value;
    value.text = is_whole ? host->repo : value.text;
    dev_set(reader, S_MOUNTS, mounted->key, NULL);
    dev_set(reader, S_MOUNTS, is_whole ? target : path_join(target, below), &value);
    reader->own->workspace = target;
    return true;
}

void dev_read_workspace(struct reader *reader)
{
    const char *named = dev_text_at(reader, "workspaceFolder"), *target = workspace_target(reader);
    const char *folder = named ? path_clean(named) : target;
    const char *usual = fmt("/workspaces/%s", path_name(reader->local));

    reader->mounts = spec_mounts(reader->spec);
    if (!folder || streq(folder, reader->local))
        return;
    target = target ? target : path_below(usual, folder) ? usual : folder;
    if (folder[0] != '/' || !move_project(reader, target)) {
        dev_ignore(reader, named ? "workspaceFolder" : "workspaceMount");
        return;
    }
    if (streq(path_real(reader->spec->host.cwd), reader->own->folder) && !streq(folder, target))
        dev_set_text(reader, S_WORKDIR, "", folder);
    reader->inside = folder;
    reader->mounts = spec_mounts(reader->spec);
}

/* A volume becomes a scratch(), so that it is this project's alone, whatever its name. */
static void read_volume(struct reader *reader, struct list options)
{
    const char *key = target_in(options);
    struct err err;

    if (spec_key(S_MOUNTS, &key, &err) < 0) {
        dev_fail(reader, &err);
    } else if (strchr(key, '\n') ||
               would_hide(reader, path_absolute(spec_workdir(reader->spec), key))) {
        dev_ignore(reader, fmt("the volume on %s", key));
    } else {
        dev_set(reader, S_MOUNTS, key, &(struct value){.kind = V_SCRATCH});
        ignore_other_options(reader, options);
    }
}

void dev_read_mounts(struct reader *reader, const cJSON *mounts)
{
    const cJSON *mount;

    cJSON_ArrayForEach (mount, mounts) {
        if (!dev_has_type(reader, mount, "each of mounts", cJSON_String | cJSON_Object))
            continue;
        struct list options = options_of(reader, mount);
        const char *type = list_lookup(options, "type"), *target = target_in(options);

        if (!target)
            dev_complain(reader, fmt("the mount %s has no target", dev_text(mount)));
        else if (!type || streq(type, "volume"))
            read_volume(reader, options);
        else
            dev_ignore(reader, fmt("the %s mount on %s", type, target));
        reader->wants_services |= target && text_matches("*/docker*.sock", target, 0);
    }
}

/* The targets of the volumes that no later layer has replaced, each before those inside it. */
struct list devcontainer_volumes(const struct spec *spec)
{
    struct mounts mounts = spec->devcontainer ? spec_mounts(spec) : (struct mounts){0};
    struct list targets = {0};

    FOR_EACH_MOUNT (mount, mounts)
        if (mount->kind == V_SCRATCH && streq(mount->origin.file, spec->devcontainer->file) &&
            !strchr(mount->target, '\n'))
            list_add(&targets, mount->target);
    list_sort_unique(&targets);
    return targets;
}

/*
 * The folders that the image must have, and let the user reach. The tool's own mounts in the home
 * are among them: a link to the image user's home in their place would lead them under a volume.
 */
struct list devcontainer_places(const struct spec *spec)
{
    struct list places = devcontainer_volumes(spec);

    if (!spec->devcontainer)
        return places;
    if (spec->devcontainer->workspace && !strchr(spec->devcontainer->workspace, '\n'))
        list_add(&places, spec->devcontainer->workspace);
    struct mounts mounts = spec_mounts(spec);
    FOR_EACH_MOUNT (mount, mounts)
        if ((mount->kind == V_DIR || mount->kind == V_SCRATCH) &&
            !mount->entry->value->is_project && path_below(CONTAINER_HOME, mount->target))
            list_add(&places, mount->target);
    list_sort_unique(&places);
    return places;
}
