/* What stands between a container and the network: certificates, proxies, and the egress sidecar.
 */
#pragma once

#include "engine/engine.h"
#include "state/state.h"

/* certificates.c */
int certificates_bundle(const struct spec *spec, const char **bundle, struct err *err);
struct list certificates_variables(const char *bundle_path);

/* proxies.c: NAME=VALUE for each proxy variable. */
struct list proxies_for_build(const struct engine *engine);
struct list proxies_on_loopback(const struct engine *engine, const struct spec *spec);
struct list proxies_for_run(const struct engine *engine, const struct spec *spec);

/* egress.c: the restricted network. The caller makes the sidecar's request. */
#define PROXY_PORT 31280
#define EGRESS_DIR "/egress"
const char *egress_name(const struct slot *slot);
const char *egress_config_dir(const struct slot *slot);
struct list egress_variables(void);
const char *egress_forwards(const struct spec *spec);
int egress_start(struct engine *engine, const struct spec *spec, const struct slot *slot,
                 const cJSON *request, struct err *err);
int egress_remove(struct engine *engine, const struct slot *slot, struct err *err);
off_t egress_log_size(const struct slot *slot);
void egress_report(const struct spec *spec, const struct slot *slot, off_t since);
