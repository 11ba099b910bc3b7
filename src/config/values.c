/* Parsers for the values that stand for numbers. */
#include "config/config.h"

struct unit {
    const char *name;
    double factor;
};

/* Plain digits only: strtod alone would take "inf", "0x10" and "1e9". */
static const char *read_number(const char *text, double *number)
{
    size_t len = strspn(text, "0123456789");

    if (len > 0 && text[len] == '.')
        len += 1 + strspn(text + len + 1, "0123456789");
    *number = strtod(text_copy(text, len), NULL);
    return len > 0 && *number < 1e15 ? text + len : NULL;
}

static bool read_integer(const char *text, double least, double most, double *number)
{
    const char *rest = read_number(text, number);

    return rest && !*rest && *number == (double)(int64_t)*number && *number >= least &&
           *number <= most;
}

static const char *read_quantity(const char *text, const struct unit *units, double *number)
{
    if (!(text = read_number(text, number)))
        return NULL;
    text += strspn(text, " ");
    size_t len = strcspn(text, "0123456789 ");
    for (; units->name; units++) {
        if (strcasecmp(units->name, text_copy(text, len)) == 0) {
            *number *= units->factor;
            return *number < 1e15 ? text + len : NULL;
        }
    }
    return NULL;
}

int parse_bool(struct value *value, struct err *err)
{
    const char *word = text_upper(value->text);

    value->number = list_has(LIST("TRUE", "YES", "ON", "1"), word);
    if (value->number == 0 && !list_has(LIST("FALSE", "NO", "OFF", "0"), word))
        return fail(err, "'%s' is neither true nor false", value->text);
    value->text = value->number != 0 ? "true" : "false";
    return 0;
}

int parse_count(struct value *value, struct err *err)
{
    if (!read_integer(value->text, 1, 4194304, &value->number))
        return fail(err, "'%s' is not a whole number from 1 to 4194304", value->text);
    return 0;
}

int parse_cpus(struct value *value, struct err *err)
{
    const char *rest = read_number(value->text, &value->number);

    if (!rest || *rest || value->number < 0.01 || value->number > 65536)
        return fail(err, "'%s' is not a number of cores, such as 2 or 0.5", value->text);
    return 0;
}

int parse_size(struct value *value, struct err *err)
{
    static const struct unit units[] = {
        {"", 1},         {"b", 1},       {"k", 0x1p10},   {"kb", 0x1p10}, {"kib", 0x1p10},
        {"m", 0x1p20},   {"mb", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30},  {"gb", 0x1p30},
        {"gib", 0x1p30}, {"t", 0x1p40},  {"tb", 0x1p40},  {NULL, 0},
    };
    const char *rest = read_quantity(value->text, units, &value->number);

    if (!rest || *rest || value->number < 0x1p16)
        return fail(err, "'%s' is not a size, such as 512m or 4g", value->text);
    return 0;
}

int parse_duration(struct value *value, struct err *err)
{
    static const struct unit units[] = {
        {"", 1},     {"ms", 0.001}, {"s", 1},     {"m", 60},
        {"min", 60}, {"h", 3600},   {"d", 86400}, {NULL, 0},
    };
    const char *rest = value->text;
    double part = 0;

    for (value->number = 0; (rest = read_quantity(rest, units, &part)) && value->number < 1e8;) {
        value->number += part;
        if (!*rest && value->number < 1e8)
            return 0;
    }
    return fail(err, "'%s' is not a duration, such as 30s, 10m or 1h30m", value->text);
}

static bool read_limit(const char *text, double *number)
{
    *number = -1;
    return streq(text, "unlimited") || streq(text, "-1") || read_integer(text, 0, 1e15, number);
}

int parse_limit(struct value *value, struct err *err)
{
    char *hard = fmt("%s", value->text);
    const char *soft = strsep(&hard, ":");

    if (!read_limit(soft, &value->number) || !read_limit(hard ? hard : soft, &value->hard))
        return fail(err, "'%s' is not a limit: a number, unlimited, or SOFT:HARD", value->text);
    if (value->hard >= 0 && (value->number < 0 || value->number > value->hard))
        return fail(err, "in '%s' the soft limit is above the hard one", value->text);
    return 0;
}

int parse_gpus(struct value *value, struct err *err)
{
    value->number = -1;
    if (!streq(value->text, "all") && !read_integer(value->text, 0, 1024, &value->number))
        return fail(err, "'%s' is neither all nor a number of GPUs", value->text);
    return 0;
}

static int read_port(const char *text, double *port, struct err *err)
{
    return read_integer(text, 1, 65535, port)
               ? 0
               : fail(err, "'%s' is not a port from 1 to 65535", text);
}

/* [ADDRESS:]PORT, with an IPv6 address in brackets. */
int parse_host_port(struct value *value, struct err *err)
{
    const char *text = value->text, *colon = strrchr(text, ':');
    const char *address = colon ? text_copy(text, (size_t)(colon - text)) : "127.0.0.1";
    bool is_v6 = address[0] == '[' && ends_with(address, "]");
    struct in6_addr parsed;

    if (streq(address, "localhost"))
        address = "127.0.0.1";
    value->address = is_v6 ? text_copy(address + 1, strlen(address) - 2) : address;
    if (inet_pton(is_v6 ? AF_INET6 : AF_INET, value->address, &parsed) != 1)
        return fail(err, "'%s' is not an address, such as 0.0.0.0 or [::1]", address);
    if (read_port(colon ? colon + 1 : text, &value->number, err) < 0)
        return -1;
    value->text = fmt("%s:%d", address, (int)value->number);
    return 0;
}

/* PORT[/udp], rewritten as the engine names it. */
int parse_container_port(struct value *value, struct err *err)
{
    char *protocol = fmt("%s", value->text);
    const char *port = strsep(&protocol, "/");

    if (protocol && !streq(protocol, "tcp") && !streq(protocol, "udp"))
        return fail(err, "'%s' is neither tcp nor udp", protocol);
    if (read_port(port, &value->number, err) < 0)
        return -1;
    value->text = fmt("%d/%s", (int)value->number, protocol ? protocol : "tcp");
    return 0;
}

/* PORT or PORT:PORT. One that is the same on both sides is written once. */
int parse_port_pair(struct value *value, struct err *err)
{
    char *second = fmt("%s", value->text);
    const char *first = strsep(&second, ":");
    double ports[2];

    if (read_port(first, &ports[0], err) < 0 ||
        read_port(second ? second : first, &ports[1], err) < 0)
        return -1;
    value->text = fmt(ports[0] == ports[1] ? "%.0f" : "%.0f:%.0f", ports[0], ports[1]);
    return 0;
}

int parse_forward(struct value *value, struct err *err)
{
    if (!streq(text_upper(value->text), "AUTO"))
        return parse_port_pair(value, err);
    value->text = "auto";
    return 0;
}

/*
 * Parses ctrl-X into the byte that a terminal sends. Ctrl-[ is refused: it is Escape, which starts
 * other keys.
 */
int parse_key(struct value *value, struct err *err)
{
    const char *key = text_upper(value->text);

    if ((!starts_with(key, "CTRL-") && !starts_with(key, "CTRL+")) ||
        strlen(key) != strlen("CTRL-X") || key[5] < 'A' || key[5] > '_' || key[5] == '[')
        return fail(err, "'%s' is not a key: write ctrl- and a letter, \\, ], ^ or _", value->text);
    value->number = key[5] - '@';
    return 0;
}
