/*
 * What a container may reach, as the lines of its file `hosts`. Under `internet` only the user's
 * own settings open a private address: never a project's file, nor a file that a run can write.
 */
#include "run/run.h"

static bool is_users_own(const struct view *view, const struct entry *entry)
{
    const char *file = entry->origin.file;

    return entry->layer != L_PROJECT && entry->layer != L_SHIPPED &&
           !(file && *file == '/' && view_can_write(view, file));
}

/* The entries of allow_hosts that count. A shipped tool's are public, and for `restricted`. */
struct list reach_allowed(const struct spec *spec)
{
    struct view view = view_unguarded(spec);
    struct list keys = {0};

    FOR_EACH_VALUE (entry, spec, S_ALLOW_HOSTS) {
        const struct entry *own = entry;

        while (own->layer == L_PROJECT && own->overrides)
            own = own->overrides;
        if (spec_is_restricted(spec) ||
            (spec_is_internet(spec) && own->value && is_users_own(&view, own)))
            list_add(&keys, entry->key);
    }
    return keys;
}

static void add_host(struct list *lines, const char *url, const char *port)
{
    const char *host = host_of_url(url, port);

    if (host && !list_has(*lines, host))
        list_add(lines, host);
}

static void add_web_host(struct list *lines, const char *url)
{
    add_host(lines, url, starts_with(url, "https://") ? "443" : "80");
}

/* Adds the http and https addresses in a setting or a file of settings, but for its comments. */
static void add_urls(struct list *lines, const char *text)
{
    FOR_EACH_TEXT (line, list_lines(text ? text : "")) {
        FOR_EACH_TEXT (word, list_split(line, " \t\"',|")) {
            if (strchr("#;", *word))
                break;
            const char *url = strstr(word, "://") ? word : "";

            if (strchr(text_before(url, ":"), '='))
                url = strchr(url, '=') + 1;
            if (text_matches("http://* https://*", url, 0))
                add_web_host(lines, url);
        }
    }
}

/* A proxy may be named with any scheme, or none. */
static void add_proxy(struct list *lines, const char *url)
{
    if (text_matches("http://* https://*", url, 0))
        add_web_host(lines, url);
    else
        add_host(lines, url, "1080");
}

static void add_variable(struct list *lines, const char *assignment)
{
    const char *value = strchr(assignment, '=') + 1;

    if (text_matches("HTTP_PROXY=* HTTPS_PROXY=* FTP_PROXY=* ALL_PROXY=*", text_upper(assignment),
                     0))
        add_proxy(lines, value);
    else
        add_urls(lines, value);
}

/* These name the model's endpoint, and mirrors. A secret's file or command may be the project's. */
static void add_variables(struct list *lines, const struct container *container)
{
    const struct view *view = &container->view;

    FOR_EACH_VALUE (entry, container->spec, S_ENV)
        if (is_users_own(view, entry) && entry->value->hosts.len == 0 &&
            (entry->value->kind == V_PLAIN || entry->value->kind == V_SECRET_ENV))
            add_variable(lines, secrets_assignment(&container->secrets, entry));
    FOR_EACH_VALUE (entry, container->spec, S_ENV_FILES)
        if (is_users_own(view, entry))
            add_urls(lines, entry->value->text);
    /* With a sidecar, the tool is not to know of the company's proxy. */
    if (!spec_has_sidecar(container->spec))
        FOR_EACH_TEXT (variable, proxies_for_run(container->engine, container->spec))
            add_variable(lines, variable);
}

/* Git also takes [USER@]HOST:PATH for ssh, if no slash comes before the colon. */
static void add_remote(struct list *lines, const char *url)
{
    const char *scheme = strstr(url, "://") ? text_before(url, ":") : NULL;
    const char *port = list_lookup(LIST("http=80", "https=443", "ssh=22", "git+ssh=22", "git=9418"),
                                   scheme ? scheme : "");

    if (port)
        add_host(lines, url, port);
    else if (!scheme && url[strcspn(url, ":/")] == ':' && !strstr(url, "::"))
        add_host(lines, text_before(url, ":"), "22");
}

static void add_git(struct list *lines, const struct view *view)
{
    const struct git_config *git = &view->git;

    for (size_t i = 0; i < git->keys.len; i++) {
        const char *key = git->keys.at[i], *value = git->values.at[i];

        if (!text_matches("remote.* url.* http.*", key, 0) ||
            !provenance_is_users(view, git->files.at[i]))
            continue;
        const char *section = strchr(key, '.') + 1; /* in url.BASE.insteadof, that is the address */
        if (text_matches("url.?*.insteadof url.?*.pushinsteadof", key, 0))
            add_remote(lines, text_copy(section, (size_t)(strrchr(key, '.') - section)));
        else if (text_matches("remote.*.url remote.*.pushurl", key, 0))
            add_remote(lines, value);
        else if (ends_with(key, ".proxy"))
            add_proxy(lines, value);
    }
}

static void add_internet(struct list *lines, const struct container *container)
{
    const struct spec *spec = container->spec;

    list_add(lines, HOSTS_PUBLIC);
    FOR_EACH_TEXT (port, spec->mode == MODE_SERVICE ? spec_keys(spec, S_PORTS) : (struct list){0})
        if (ends_with(port, "/udp") && !list_has(*lines, HOSTS_REPLIES))
            list_add(lines, HOSTS_REPLIES);
    /* An engine in a virtual machine answers for this name itself, and may give it any address. */
    if (!container->engine->can.has_our_kernel && !container->engine->is_remote)
        list_add(lines, HOSTS_CLOSE "host.docker.internal");
    add_variables(lines, container);
    add_urls(lines, inherit_npmrc(&container->view));
    add_urls(lines, inherit_pip_conf(&container->view));
    add_git(lines, &container->view);
}

/* Sets container->reach. Call once the view is planned and the secrets are fetched. */
int reach_plan(struct container *container, struct err *err)
{
    bool has_firewall = firewall_is_wanted(container->engine, container->spec);
    struct list *lines = &container->reach, own = {0};

    *lines = (struct list){0};
    if (!has_firewall && !spec_is_restricted(container->spec)) {
        list_add(lines, HOSTS_ALL);
        return 0;
    }
    if (ranges_of_interfaces(false, &own) < 0)
        return fail_errno(err, "cannot list this machine's addresses");
    if (container->engine->is_remote &&
        remote_addresses(container->engine, &container->spec->host, &own, err) < 0)
        return -1;
    hosts_close(lines, own);
    list_extend(lines, container->allowed_hosts);
    if (has_firewall)
        add_internet(lines, container);
    return 0;
}

/* The image that answers for "@npm" and the like is that of the run's tool. */
static int expand_registries(struct engine *engine, const struct host *host, const char *tool,
                             struct list *hosts, struct err *err)
{
    if (!strchr(list_join(*hosts, " "), '@'))
        return 0;
    struct spec *own = resolve_word(host, tool, &(struct invocation){.skip_project = true}, err);
    if (!own)
        return -1;
    scripts_release(own);
    return registries_expand(engine, own, NULL, *hosts, hosts, err);
}

static int widen_in(struct engine *engine, const struct host *host, const struct slot *slot,
                    const char *dir, struct list hosts, struct err *err)
{
    int added = hosts_add(dir, hosts, err);

    if (added > 0 && slot->volume &&
        sync_send(engine, host, slot, path_join(dir, HOSTS_FILE), err) < 0)
        return -1;
    return added;
}

/* Opens `hosts` in a running container. Returns 1, 0 if it has nothing to open, or -1. */
int reach_widen(struct engine *engine, const struct host *host, const struct slot *slot,
                const char *tool, struct list hosts, struct err *err)
{
    int in_sidecar, in_firewall;

    /* The sidecar reads its file for each connection. */
    if (expand_registries(engine, host, tool, &hosts, err) < 0 ||
        (in_sidecar = widen_in(engine, host, slot, sidecar_config_dir(slot), hosts, err)) < 0 ||
        (in_firewall = widen_in(engine, host, slot, firewall_dir(slot), hosts, err)) < 0 ||
        (in_firewall && firewall_reopen(engine, slot, err) < 0))
        return -1;
    return in_sidecar || in_firewall;
}
