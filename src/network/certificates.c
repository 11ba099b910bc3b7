/* The certificates of a company network, for builds and runs to trust. */
#include "network/network.h"

/* The roots that this machine trusts, or NULL. */
const char *certificates_of_host(void)
{
    const char *roots = env_value("SSL_CERT_FILE") ? file_peek(env_value("SSL_CERT_FILE")) : NULL;

    FOR_EACH_TEXT (path,
                   LIST("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"))
        roots = roots ? roots : file_peek(path);
    return roots;
}

/*
 * Sets *bundle to ca_certs plus the host's own roots, or NULL. Most programs take one file in
 * place of their roots, so the extra certificates alone would cut off every public site.
 */
int certificates_bundle(const struct spec *spec, const char **bundle, struct err *err)
{
    const char *file = spec_text(spec, S_CA_CERTS);

    *bundle = NULL;
    if (!file)
        return 0;
    if (file_read_text(file, bundle, err) < 0)
        return -1;
    const char *roots = certificates_of_host();
    *bundle = fmt("%s\n%s\n", *bundle, roots ? roots : "");
    return 0;
}

/* NAME=VALUE for each variable by which some program finds its roots. */
struct list certificates_variables(const char *bundle_path)
{
    struct list variables = {0};

    FOR_EACH_TEXT (name, LIST("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                              "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT"))
        list_add(&variables, fmt("%s=%s", name, bundle_path));
    return variables;
}
