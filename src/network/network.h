/* What stands between a container and the network: certificates, proxies, keys and the sidecar. */
#pragma once

#include "engine/engine.h"
#include "state/state.h"

/* certificates.c */
const char *certificates_of_host(void);
int certificates_bundle(const struct spec *spec, const char **bundle, struct err *err);
struct list certificates_variables(const char *bundle_path);

/* proxies.c: NAME=VALUE for each proxy variable. */
struct list proxies_for_build(const struct engine *engine);
struct list proxies_on_loopback(const struct engine *engine, const struct spec *spec);
struct list proxies_for_run(const struct engine *engine, const struct spec *spec);
int proxies_for_sidecar(const struct engine *engine, const struct spec *spec,
                        const char *loopback_name, struct list *proxy_config, struct err *err);

/* keys.c: secrets with `hosts`, of which the tool gets a placeholder. */
struct list keys_hosts(const struct spec *spec);
int key_hide(const struct entry *entry, const char **value, struct list *proxy_config,
             struct err *err);

/* sidecar.c: the sidecar. The caller makes its request. */
const char *sidecar_name(const struct slot *slot);
const char *sidecar_config_dir(const struct slot *slot);
struct list sidecar_variables(const char *hostname);
struct list sidecar_words(const struct spec *spec);
int sidecar_write_policy(const struct spec *spec, const struct slot *slot, struct list allowed,
                         struct err *err);
int sidecar_start(struct engine *engine, const struct slot *slot, const cJSON *request,
                  struct err *err);
int sidecar_save_config(const struct slot *slot, struct list proxy_config, struct err *err);
int sidecar_send_config(struct engine *engine, const struct slot *slot, struct list proxy_config,
                        struct stream *stream, struct err *err);
int sidecar_widen(const struct slot *slot, struct list hosts, struct err *err);
int sidecar_remove(struct engine *engine, const struct slot *slot, struct err *err);

/* refusals.c */
off_t sidecar_log_size(const struct slot *slot);
void sidecar_report(const struct spec *spec, const struct slot *slot, off_t since);
