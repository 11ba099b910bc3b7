/* Secrets with `hosts`. The real value goes to the sidecar, and the tool gets a placeholder. */
#include "network/network.h"

/* Some programs choose how to log in by a key's first letters, which are the same for everyone. */
static const char public_prefixes[] =
    "sk-ant-oat01- sk-ant-api03- sk-ant- sk-proj- sk- github_pat_ ghp_ gho_ ghu_ ghs_ glpat- AIza";

static const char *with_port(const char *host)
{
    return strchr(host, ':') ? host : fmt("%s:443", host);
}

/* Each HOST:PORT that has a key. The sidecar terminates TLS for these. */
struct list keys_hosts(const struct spec *spec)
{
    struct list hosts = {0};

    FOR_EACH_TEXT (host, spec_key_hosts(spec))
        list_add(&hosts, with_port(host));
    list_sort_unique(&hosts);
    return hosts;
}

/* A placeholder is the same in every run, since agents remember which key the user approved. */
static const char *placeholder_of(const char *name, const char *value)
{
    const char *prefix = "";

    FOR_EACH_TEXT (known, list_split(public_prefixes, " "))
        if (!*prefix && starts_with(value, known))
            prefix = known;
    return fmt("%sdboxplaceholder%.24s", prefix, sha256_hex(name));
}

/* Turns *value into the placeholder, and adds what the sidecar needs to turn it back. */
int key_hide(const struct entry *entry, const char **value, struct list *proxy_config,
             struct err *err)
{
    size_t len = strlen(*value);

    while (len > 0 && strchr("\r\n", (*value)[len - 1]))
        len--;
    const char *real = text_copy(*value, len);
    for (const char *c = real; *c; c++)
        if ((unsigned char)*c < ' ' && *c != '\t')
            return fail(err,
                        "it has several lines or a control character, so no header can hold it");
    if (len == 0)
        return fail(err, "the secret is empty");
    *value = placeholder_of(entry->key, real);
    FOR_EACH_TEXT (host, entry->value->hosts)
        list_add(proxy_config, fmt("key=%s %s %s", with_port(host), *value, real));
    return 0;
}
