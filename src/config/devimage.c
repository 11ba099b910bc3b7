/* The members of a devcontainer.json that describe its image: the build, features and the user. */
#include "config/devreader.h"

static void check_context(struct reader *reader, const char *dir)
{
    struct err err;

    if (project_check_context(reader->spec, dir, &err) < 0)
        dev_fail(reader, &err);
}

static void read_build(struct reader *reader)
{
    struct devcontainer *own = reader->own;
    const char *context = dev_text_at(reader, "build/context");
    const cJSON *arg, *args = dev_member(reader, "build/args", cJSON_Object);

    context = context ? context : dev_text_at(reader, "context");
    own->context = path_absolute(path_parent(own->file), context ? context : ".");
    own->target = dev_text_at(reader, "build/target");
    cJSON_ArrayForEach (arg, args)
        list_add(&own->args, fmt("%s=%s", arg->string, dev_expand(reader, dev_text(arg))));
    dev_set_text(reader, S_DOCKERFILE, "", own->dockerfile);
    if (reader->spec->error_count == 0)
        check_context(reader, own->context);
}

void dev_read_image(struct reader *reader)
{
    const char *image = dev_text_at(reader, "image");
    const cJSON *item, *build = dev_member(reader, "build", cJSON_Object);
    bool is_built = reader->own->dockerfile != NULL;

    if (is_built)
        read_build(reader);
    else if (image)
        dev_set_text(reader, S_IMAGE, "", image);
    else
        dev_complain(reader, "it names neither an image nor a build.dockerfile");
    if (json_at(reader->part, is_built ? "image" : "context"))
        dev_ignore(reader, is_built ? "image" : "context");
    cJSON_ArrayForEach (item, build)
        if (!dev_says_nothing(item) &&
            !(is_built && list_has(LIST("dockerfile", "context", "args", "target"), item->string)))
            dev_ignore(reader, fmt("build.%s", item->string));
}

/* Such a feature installs Docker's client, which then has no engine to talk to. */
static void check_for_docker(struct reader *reader, const char *feature)
{
    if (!text_matches("*docker-in-docker* *docker-outside-of-docker* *docker-from-docker*", feature,
                      0))
        return;
    dev_ignore(reader, text_before(path_name(feature), ":@"));
    reader->wants_services = true;
}

void dev_read_feature_id(struct reader *reader, const cJSON *id)
{
    check_for_docker(reader, id->valuestring);
}

static void add_local_feature(struct reader *reader, const char *name)
{
    struct devcontainer *own = reader->own;
    const char *folder = path_absolute(path_parent(own->file), name);

    if (!path_is_dir(folder) || !streq(path_real(folder), folder) ||
        !path_below(path_join(own->folder, ".devcontainer"), folder))
        dev_complain(reader, fmt("the feature %s is no folder below .devcontainer", name));
    else
        check_context(reader, folder);
    list_add(&own->local_features, folder);
}

/* The reference CLI gets a file with these members alone, and no variable left to fill in. */
static void write_features_config(struct reader *reader, cJSON *features)
{
    cJSON *config = cJSON_CreateObject();

    cJSON_AddItemToObject(config, "features", features);
    json_set_list(config, "overrideFeatureInstallOrder",
                  json_texts(json_at(reader->part, "overrideFeatureInstallOrder")));
    FOR_EACH_TEXT (name, LIST("containerUser", "remoteUser")) {
        const char *user = dev_text_at(reader, name);

        if (user && *user)
            json_set_text(config, name, user);
    }
    if (strstr(cJSON_PrintUnformatted(config), "${"))
        dev_complain(reader, "its features hold a ${...} that dbox does not fill in");
    reader->own->features = config;
}

void dev_read_features(struct reader *reader, const cJSON *features)
{
    cJSON *expanded = cJSON_Duplicate(features, true), *feature, *option;

    if (!features->child)
        return;
    cJSON_ArrayForEach (feature, expanded) {
        cJSON_ArrayForEach (option, feature)
            if (cJSON_IsString(option))
                option->valuestring = fmt("%s", dev_expand(reader, option->valuestring));
        if (feature->string[0] == '.' || feature->string[0] == '/')
            add_local_feature(reader, feature->string);
        check_for_docker(reader, feature->string);
    }
    write_features_config(reader, expanded);
    FOR_EACH_TEXT (lock, LIST("devcontainer-lock.json", ".devcontainer-lock.json"))
        if (path_exists(path_join(path_parent(reader->own->file), lock)))
            dev_ignore(reader, lock);
}

/* The tool gets that user's login, but never root's rights. */
void dev_read_user(struct reader *reader, const cJSON *user)
{
    const char *name = text_before(dev_expand(reader, user->valuestring), ":");

    if (*name)
        reader->own->user = name;
    if (streq(reader->member, "remoteUser") && list_has(LIST("root", "0"), name))
        dev_ignore(reader, "remoteUser root");
}

void dev_read_probe(struct reader *reader, const cJSON *probe)
{
    reader->own->probe = list_lookup(
        LIST("none=-c", "loginShell=-lc", "interactiveShell=-ic", "loginInteractiveShell=-lic"),
        probe->valuestring);
    if (!reader->own->probe)
        dev_ignore(reader, reader->member);
}
