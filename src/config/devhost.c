/* What a devcontainer.json asks of the machine: ports, and enough processors, memory and disk. */
#include "config/devreader.h"

#include <math.h>

static const char *without_loopback(const char *port)
{
    bool has_host = starts_with(port, "localhost:") || starts_with(port, "127.0.0.1:");

    return has_host ? strchr(port, ':') + 1 : port;
}

/* In HOST:PORT, the host is another container of a Compose file. */
void dev_read_forward_ports(struct reader *reader, const cJSON *ports)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, ports) {
        const char *port = without_loopback(dev_expand(reader, dev_text(item)));

        if (strchr(port, ':')) {
            dev_ignore(reader, fmt("the port %s", port));
            reader->wants_services = true;
        } else {
            dev_set_text(reader, S_FORWARD, port, "true");
        }
    }
}

/* It is written as for `docker run -p`. A range, UDP and a public address cannot be forwarded. */
static void read_published_port(struct reader *reader, const cJSON *item)
{
    const char *whole = dev_expand(reader, dev_text(item)), *port = without_loopback(whole);

    if (ends_with(port, "/tcp"))
        port = text_before(port, "/");
    if (parse_port_pair(&(struct value){.text = port}, &(struct err){0}) == 0)
        dev_set_text(reader, S_FORWARD, port, "true");
    else
        dev_ignore(reader, fmt("appPort %s", whole));
}

void dev_read_app_port(struct reader *reader, const cJSON *ports)
{
    const cJSON *item;

    if (!cJSON_IsArray(ports))
        read_published_port(reader, ports);
    cJSON_ArrayForEach (item, ports)
        read_published_port(reader, item);
}

/* A port is forwarded as plain TCP, and only if it is listed, so most of these have no bearing. */
void dev_read_port_attributes(struct reader *reader, const cJSON *attributes)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, attributes) {
        const char *name = fmt("%s.%s", reader->member, item->string);

        if (list_has(LIST("label", "protocol", "onAutoForward"), item->string))
            dev_leave_to_editor(reader, name);
        else if (!dev_says_nothing(item))
            dev_ignore(reader, name);
    }
}

void dev_read_ports_attributes(struct reader *reader, const cJSON *ports)
{
    const cJSON *port;

    cJSON_ArrayForEach (port, ports)
        if (dev_has_type(reader, port, "each of portsAttributes", cJSON_Object))
            dev_read_port_attributes(reader, port);
}

/* The bytes in a size such as "4gb", or infinity, which no machine has, for other text. */
static double bytes_in(const char *text)
{
    struct value size = {.text = text};

    return parse_size(&size, &(struct err){0}) == 0 ? size.number : INFINITY;
}

/* What a run can use of the machine's `whole`, under the user's limit. */
static double available(const struct reader *reader, enum setting_id limit, double whole)
{
    double most = spec_number(reader->first, limit);

    return most > 0 && most < whole ? most : whole;
}

static bool is_met(const struct reader *reader, const cJSON *need)
{
    const char *engine = spec_text(reader->first, S_ENGINE);
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);

    if (streq(need->string, "gpu"))
        return streq(dev_text(need), "optional") ||
               (cJSON_IsTrue(need) && spec_number(reader->first, S_GPUS) != 0);
    if (engine && text_matches("tcp://* ssh://* kubernetes://*", engine, 0))
        return false; /* this machine's figures say nothing about that one */
    if (streq(need->string, "cpus"))
        return cJSON_IsNumber(need) &&
               need->valuedouble <=
                   available(reader, S_CPUS, (double)sysconf(_SC_NPROCESSORS_ONLN));
    /* The kernel keeps some memory for itself, and a machine with 8 GB must pass for "8gb". */
    if (streq(need->string, "memory"))
        return bytes_in(dev_text(need)) <= available(reader, S_MEMORY, memory * 1.1);
    return streq(need->string, "storage") &&
           bytes_in(dev_text(need)) <= (double)disk_room(reader->local);
}

/* The specification asks for no more than a warning where the machine falls short. */
void dev_read_requirements(struct reader *reader, const cJSON *requirements)
{
    const cJSON *need;

    cJSON_ArrayForEach (need, requirements)
        if (!dev_says_nothing(need) && !is_met(reader, need))
            dev_ignore(reader, fmt("hostRequirements.%s", need->string));
}
