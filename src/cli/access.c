/* Says in five lines what a run has access to. They come from the config alone, with no engine. */
#include "cli/access.h"

#include "cli/cli.h"

enum { MOST_NAMED = 4 };

/* "a", "a and b", "a, b and c", or "a, b, c and 2 more". */
static const char *in_words(struct list names)
{
    size_t named = names.len > MOST_NAMED ? MOST_NAMED - 1 : names.len;
    struct buf words = {0};

    for (size_t i = 0; i < named; i++)
        buf_fmt(&words, "%s%s", i == 0 ? "" : i + 1 == names.len ? " and " : ", ", names.at[i]);
    if (named < names.len)
        buf_fmt(&words, " and %zu more", names.len - named);
    return buf_text(&words);
}

static void add_clause(struct list *clauses, const char *start, struct list names)
{
    if (names.len > 0)
        list_add(clauses, fmt("%s%s", start, in_words(names)));
}

static void add_once(struct list *list, const char *text)
{
    if (!list_has(*list, text))
        list_add(list, text);
}

static bool is_on(const struct spec *spec, const char *scheme)
{
    const char *engine = spec_text(spec, S_ENGINE);

    return engine && starts_with(engine, scheme);
}

static bool is_guest(const struct spec *spec)
{
    return spec->mode == MODE_COMMAND && spec_runs_in_service(spec);
}

/* A service itself has none of the settings that need a running dbox. */
static struct list keys_in_effect(const struct spec *spec, enum setting_id id)
{
    bool is_idle = spec->mode == MODE_SERVICE && (settings[id].flags & COMMAND_ONLY);

    return is_idle ? (struct list){0} : spec_keys(spec, id);
}

static bool is_tools_data(const struct spec *spec, const struct mount *mount)
{
    return path_below(path_join(spec->tool.dir, "data"), mount->source) ||
           path_below(path_join(spec->tool.profile_dir, "data"), mount->source);
}

static bool is_writable(const struct mount *mount)
{
    return !mount->readonly && !mount->entry->value->copies;
}

static bool shows_project(const struct spec *spec, const struct mount *mount)
{
    return mount->kind != V_SCRATCH &&
           paths_overlap(path_real(spec->host.repo), path_real(mount->source));
}

static const char *name_of(const struct spec *spec, const struct mount *mount,
                           const char *workspace)
{
    const char *path = path_short(mount->source);

    if (mount->kind == V_SCRATCH)
        return "its scratch folders";
    if (is_tools_data(spec, mount))
        return "its own data";
    if (workspace && path_below(path_real(spec->host.repo), path_real(mount->source)))
        return fmt("the workspace %s in place of %s", workspace, path);
    if (is_writable(mount) && (is_on(spec, "ssh://") || is_on(spec, "kubernetes://")))
        return fmt("a volume in place of %s", path);
    return path;
}

/* Names the writable mounts, or the others. Sets `has_project` if one of those shows it. */
static struct list mount_names(const struct spec *spec, const char *workspace, bool writable,
                               bool *has_project)
{
    struct mounts mounts = spec_mounts(spec);
    struct list names = {0}, own = {0};

    FOR_EACH_MOUNT (mount, mounts) {
        if (is_writable(mount) != writable)
            continue;
        /* The user's own files matter most, so they come first. */
        add_once(mount->kind == V_SCRATCH || is_tools_data(spec, mount) ? &own : &names,
                 name_of(spec, mount, workspace));
        *has_project |= shows_project(spec, mount);
    }
    list_extend(&names, own);
    return names;
}

/* The defaults of `review` are many, and get one phrase. */
static struct list reviewed(const struct spec *spec)
{
    struct list names = {0};

    FOR_EACH_VALUE (entry, spec, S_REVIEW)
        add_once(&names,
                 entry->layer == L_DEFAULT ? "what your editor, agents and hooks run" : entry->key);
    return names;
}

/* A run may write a tracked project file, which then needs a new approval. */
static struct list protected(const struct spec *spec, const char *workspace)
{
    struct list names = {0};

    FOR_EACH_VALUE (entry, spec, S_PROTECT)
        if (entry->layer != L_DEFAULT || !(workspace || streq(entry->key, PROJECT_FILE)))
            list_add(&names, entry->key);
    return names;
}

static struct list can_write(const struct spec *spec, const char *workspace)
{
    struct list clauses = {0};
    bool has_project = false;

    add_clause(&clauses, "", mount_names(spec, workspace, true, &has_project));
    if (has_project) {
        add_clause(&clauses, "but not ", protected(spec, workspace));
        add_clause(&clauses, "you are asked about changes to ", reviewed(spec));
    }
    return clauses.len > 0 ? clauses : LIST("nothing that outlasts it");
}

static struct list can_read(const struct spec *spec, const char *workspace)
{
    bool has_project = false;
    bool writes = mount_names(spec, workspace, true, &has_project).len > 0;
    struct list clauses = writes ? LIST("what it can write") : (struct list){0};

    add_clause(&clauses, "", mount_names(spec, workspace, false, &has_project));
    list_add(&clauses, "your settings for git and package managers, without logins");
    if (has_project)
        add_clause(&clauses, "but not ", spec_keys(spec, S_MASK));
    return clauses;
}

static struct list network_reach(const struct spec *spec)
{
    const char *network = spec_text(spec, S_NETWORK);
    struct list hosts = spec_keys(spec, S_ALLOW_HOSTS), clauses = {0};

    if (streq(network, "none"))
        return LIST("no network");
    if (is_on(spec, "kubernetes://"))
        return LIST("whatever the cluster's own network policy allows");
    if (streq(network, "bridge"))
        return LIST("the internet, your private networks and this machine");
    if (streq(network, "host"))
        return LIST("all that the engine's machine can, its localhost included");
    if (spec_is_restricted(spec)) {
        FOR_EACH_TEXT (host, spec_key_hosts(spec))
            add_once(&hosts, host);
        add_clause(&clauses, "only ", hosts);
        return clauses.len > 0 ? clauses : LIST("no host");
    }
    if (!spec_is_internet(spec))
        return LIST(fmt("whatever the engine's network %s leads to", network));
    clauses =
        LIST("the internet", "of this machine and private networks, only what your settings name");
    add_clause(&clauses, "you allow ", reach_allowed(spec));
    return clauses;
}

static struct list can_reach(const struct spec *spec)
{
    struct list clauses = is_guest(spec) ? LIST("what its service can") : network_reach(spec);

    add_clause(&clauses, "your localhost at ", keys_in_effect(spec, S_ALLOW_LOCALHOST));
    add_clause(&clauses, "the service ", keys_in_effect(spec, S_WITH));
    return clauses;
}

static struct list secrets(const struct spec *spec)
{
    struct mounts mounts = spec_mounts(spec);
    struct list plain = {0}, hidden = {0}, clauses = {0};

    FOR_EACH_VALUE (entry, spec, S_ENV)
        if (entry->value->kind != V_PLAIN)
            list_add(entry->value->hosts.len > 0 ? &hidden : &plain, entry->key);
    add_clause(&clauses, "", plain);
    add_clause(&clauses, "uses but cannot see ", hidden);
    if (spec_number(spec, S_SSH_AGENT) != 0)
        list_add(&clauses, "uses your ssh agent's keys");
    FOR_EACH_MOUNT (mount, mounts)
        if (is_tools_data(spec, mount))
            add_once(&clauses, "any login in its own data");
    if (spec_keys(spec, S_ENV_FILES).len > 0)
        list_add(&clauses, "any in its env files");
    if (is_guest(spec))
        list_add(&clauses, "any that its service has");
    return clauses.len > 0 ? clauses : LIST("none");
}

/* The host's side of each port that leads into the container. */
static struct list open_ports(const struct spec *spec)
{
    struct list ports = {0};

    FOR_EACH_TEXT (pair, keys_in_effect(spec, S_FORWARD))
        list_add(&ports, streq(pair, "auto") ? "any free port" : text_before(pair, ":"));
    FOR_EACH_VALUE (entry, spec, S_PORTS)
        if (spec->mode == MODE_SERVICE)
            list_add(&ports, entry->value->text);
    return ports;
}

static struct list on_the_host(const struct spec *spec)
{
    struct list clauses = {0}, hooks = spec_keys(spec, S_HOST_PRE);

    add_clause(&clauses, "runs ", keys_in_effect(spec, S_HOST_COMMANDS));
    add_clause(&clauses, "opens links to ", keys_in_effect(spec, S_OPEN_HOSTS));
    add_clause(&clauses, "listens on ", open_ports(spec));
    if (spec->mode == MODE_COMMAND && spec_number(spec, S_PASTE) != 0)
        list_add(&clauses, "gets images that you paste");
    FOR_EACH_TEXT (hook, spec_keys(spec, S_HOST_POST))
        add_once(&hooks, hook);
    FOR_EACH_TEXT (hook, keys_in_effect(spec, S_HOST_EVENTS))
        add_once(&hooks, hook);
    add_clause(&clauses, hooks.len > 1 ? "sets off your hooks " : "sets off your hook ", hooks);
    return clauses.len > 0 ? clauses : LIST("nothing");
}

/* A name may hold a line break, which must not pass for the next line. */
static void print_line(const char *label, struct list clauses)
{
    const char *text = list_join(list_split(list_join(clauses, "; "), "\n"), "?");

    printf("%s %s\n", paint(STDOUT_FILENO, BOLD, fmt("%-12s", label)), text_printable(text));
}

void access_print(const struct spec *spec, const char *workspace)
{
    struct list as_service = LIST("what its service can");

    print_line("Can write:", is_guest(spec) ? as_service : can_write(spec, workspace));
    print_line("Can read:", is_guest(spec) ? as_service : can_read(spec, workspace));
    print_line("Can reach:", can_reach(spec));
    print_line("Secrets:", secrets(spec));
    print_line("On the host:", on_the_host(spec));
}
