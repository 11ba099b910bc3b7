/* Parsers for the values and keys that are names and paths. */
#include "config/config.h"
#include "wire/ranges.h"

static int made_of(const struct value *value, const char *punctuation, const char *what,
                   struct err *err)
{
    if (!text_is_made_of(value->text, punctuation) || strchr("-./", value->text[0]) ||
        strlen(value->text) > 200)
        return fail(err, "'%s' is not %s", value->text, what);
    return 0;
}

static int one_of(const struct value *value, const char *words, const char *what, struct err *err)
{
    struct list known = list_split(words, " ");

    if (list_has(known, value->text))
        return 0;
    err_set(err, "'%s' is not %s", value->text, what);
    err_suggest(err, known, value->text);
    return -1;
}

int parse_name(struct value *value, struct err *err)
{
    return made_of(value, "_-.", "a name: use letters, digits, _, - and .", err);
}

int parse_variable(struct value *value, struct err *err)
{
    if (!text_is_made_of(value->text, "_") || isdigit((unsigned char)value->text[0]))
        return fail(err, "'%s' is not a variable's name: use letters, digits and _", value->text);
    if (starts_with(value->text, "dbox_"))
        return fail(err, "variables that start with dbox_ are dbox's own");
    return 0;
}

/* Refuses one bare word: it does nothing as shell text, and was surely meant as a file name. */
int parse_env_text(struct value *value, struct err *err)
{
    if (!text_is_made_of(value->text, "_-./~"))
        return 0;
    err_set(err, "expected shell text, not the name of a file");
    return with_hint(err, "for what a file holds, write: ctx.read \"PATH\"");
}

int parse_image(struct value *value, struct err *err)
{
    return made_of(value, "_-./:@", "an image's name", err);
}

int parse_engine(struct value *value, struct err *err)
{
    if (text_matches("unix://?* tcp://?* ssh://?* kubernetes://?*", value->text, 0) ||
        made_of(value, "_-.+", "an engine", err) == 0)
        return 0;
    return with_hint(err, "write a Docker context's name, unix:///PATH, tcp://HOST:PORT, "
                          "ssh://[USER@]HOST[:PORT] or kubernetes://CONTEXT[/NAMESPACE]");
}

int parse_registry(struct value *value, struct err *err)
{
    if (ends_with(value->text, "/"))
        value->text = text_copy(value->text, strlen(value->text) - 1);
    if (!strstr(value->text, "//") && made_of(value, "_-./:", "a registry", err) == 0)
        return 0;
    err_set(err, "'%s' is not a registry", value->text);
    return with_hint(err, "write HOST[:PORT][/PATH], as in the name of an image");
}

int parse_network(struct value *value, struct err *err)
{
    struct list modes = LIST("internet", "bridge", "none", "host", "restricted");

    FOR_EACH_TEXT (mode, modes)
        if (streq(text_upper(mode), text_upper(value->text)))
            value->text = mode;
    return made_of(value, "_-.", "internet, bridge, none, host, restricted or a network's name",
                   err);
}

static const char *lower_case(const char *text)
{
    char *lower = fmt("%s", text);

    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return lower;
}

int parse_container_choice(struct value *value, struct err *err)
{
    value->text = lower_case(value->text);
    return one_of(value, "new service", "new or service", err);
}

int parse_allowed_host(struct value *value, struct err *err)
{
    char *port = fmt("%s", value->text + (starts_with(value->text, "*.") ? 2 : 0));
    const char *name = strsep(&port, ":");

    if (!text_is_made_of(name, "_-.") || name[0] == '.' ||
        (port && (!text_is_made_of(port, "") ||
                  parse_container_port(&(struct value){.text = port}, err) < 0)))
        return fail(err, "'%s' is not a host: write name, *.name or name:port", value->text);
    value->text = lower_case(value->text);
    return 0;
}

/* A host as above, an IPv6 address, or a range. */
int parse_destination(struct value *value, struct err *err)
{
    struct destination destination;

    if (destination_parse(value->text, &destination) && !*destination.name) {
        value->text = lower_case(value->text);
        return 0;
    }
    if (parse_allowed_host(value, err) == 0)
        return 0;
    return with_hint(err, "or an address or a range, such as 10.0.0.0/8 or [fd00::1]:8080");
}

/* An entry of allow_hosts: a host, or a package manager, whose hosts run/registries.c finds. */
int parse_host_or_registry(struct value *value, struct err *err)
{
    if (value->text[0] != '@')
        return parse_destination(value, err);
    return one_of(value, "@apt @cargo @go @npm @pypi", "a package manager that dbox can ask", err);
}

int parse_capability(struct value *value, struct err *err)
{
    value->text = text_upper(value->text);
    value->text += starts_with(value->text, "CAP_") ? strlen("CAP_") : 0;
    return one_of(value,
                  "AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN "
                  "DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE "
                  "LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE "
                  "NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYSLOG SYS_ADMIN "
                  "SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO "
                  "SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM",
                  "a capability", err);
}

int parse_limit_name(struct value *value, struct err *err)
{
    return one_of(value,
                  "core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime "
                  "sigpending stack",
                  "the name of a limit", err);
}

/* A path must be UTF-8: the engine would turn other bytes into U+FFFD, and mount another path. */
static int check_path(const char *path, struct err *err)
{
    if (!*path)
        return fail(err, "a path is empty");
    if (strlen(path) >= PATH_MAX)
        return fail(err, "the path '%.40s...' is too long", path);
    if (!text_is_utf8(path))
        return fail(err, "the path '%s' is not UTF-8, which the engine needs", path);
    return 0;
}

int parse_pattern(struct value *value, struct err *err)
{
    const char *pattern = path_clean(value->text);

    if (check_path(value->text, err) < 0)
        return -1;
    if (pattern[0] == '/' || path_below("~", pattern) || path_below("..", pattern) ||
        streq(pattern, "."))
        return fail(err, "'%s' is not a relative path inside the project", value->text);
    value->text = pattern;
    return 0;
}

int resolve_host_path(const struct spec *spec, struct value *value, struct err *err)
{
    if (check_path(value->text, err) < 0)
        return -1;
    value->text = path_absolute(spec->layer_dir, host_expand_home(&spec->host, value->text));
    return check_path(value->text, err);
}

/* A relative path stays so until the working directory is known. */
int parse_container_path(struct value *value, struct err *err)
{
    if (check_path(value->text, err) < 0)
        return -1;
    if (path_below("~", value->text))
        value->text = fmt(CONTAINER_HOME "%s", value->text + 1);
    value->text = path_clean(value->text);
    return 0;
}

/* A certificate is checked against one name, so neither a wildcard nor an address will do. */
int parse_key_host(struct value *value, struct err *err)
{
    const char *host = value->text;

    if (parse_allowed_host(value, err) < 0 || strchr("*-", *host) ||
        !host[strspn(host, "0123456789.:")])
        return fail(err, "'%s' cannot be sent a key: write name or name:port", host);
    return 0;
}
