/* What a company network asks of builds and runs: its certificates, and its proxy. */
#include "launch/launch.h"

/*
 * Sets *bundle to ca_certs plus the host's own roots, or NULL. Most programs take one file in
 * place of their roots, so the extra certificates alone would cut off every public site.
 */
int trust_bundle(const struct spec *spec, const char **bundle, struct err *err)
{
    const char *file = spec_text(spec, S_CA_CERTS), *roots = NULL;

    *bundle = NULL;
    if (!file)
        return 0;
    if (file_read_text(file, bundle, err) < 0)
        return -1;
    FOR_EACH_TEXT (path,
                   LIST("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"))
        roots = roots ? roots : file_peek(path);
    *bundle = fmt("%s\n%s\n", *bundle, roots ? roots : "");
    return 0;
}

/* NAME=VALUE for each variable by which some program finds its roots. */
struct list trust_variables(const char *bundle_path)
{
    struct list variables = {0};

    FOR_EACH_TEXT (name, LIST("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                              "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT"))
        list_add(&variables, fmt("%s=%s", name, bundle_path));
    return variables;
}

/* NAME=VALUE for each proxy variable, from the docker CLI's config and perhaps the host. */
static struct list proxy_variables(const struct engine *engine, bool from_host, bool host_wins)
{
    cJSON *all = json_at(docker_config(), "proxies");
    cJSON *own = cJSON_GetObjectItemCaseSensitive(all, engine->endpoint.name);
    struct list variables = {0};

    FOR_EACH_TEXT (scheme, LIST("http", "https", "ftp", "all", "no")) {
        const char *lower = fmt("%s_proxy", scheme);
        const char *configured =
            json_text(own ? own : json_at(all, "default"), fmt("%sProxy", scheme));

        FOR_EACH_TEXT (name, LIST(lower, text_upper(lower))) {
            const char *value = from_host && (host_wins || !*configured) ? env_value(name) : NULL;
            if (value || *configured)
                list_add(&variables, fmt("%s=%s", name, value ? value : configured));
        }
    }
    return variables;
}

/* `proxies` in the docker CLI's config is meant for containers, so it goes before the host's. */
struct list proxies_for_build(const struct engine *engine)
{
    return proxy_variables(engine, true, false);
}

/* The docker CLI's, as `docker run` has them. `proxy_env` adds the host's, or if false drops all.
 */
struct list proxies_for_run(const struct engine *engine, const struct spec *spec)
{
    bool from_host = spec_number(spec, S_PROXY_ENV) != 0;

    if (!from_host &&
        (spec_entry(spec, S_PROXY_ENV, "") || streq(spec_text(spec, S_NETWORK), "none")))
        return (struct list){0};
    return proxy_variables(engine, from_host, true);
}
