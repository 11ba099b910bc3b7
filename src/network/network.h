/* What stands between a container and the network: the firewall, the sidecar, proxies and keys. */
#pragma once

#include "engine/engine.h"
#include "state/state.h"
#include "wire/ranges.h"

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

/* hosts.c: the file that says what a container may reach, in the folder `dir`. */
int hosts_write(const char *dir, struct list lines, struct err *err);
int hosts_add(const char *dir, struct list lines, struct err *err);
void hosts_close(struct list *lines, struct list ranges);
const char *host_of_url(const char *url, const char *port);

/* firewall.c: `mount` is the one that firewall_mount returns. */
bool firewall_is_wanted(const struct engine *engine, const struct spec *spec);
int firewall_check_grants(const struct spec *spec, struct err *err);
const char *firewall_dir(const struct slot *slot);
struct mount firewall_mount(struct mounts others, const struct slot *slot);
int firewall_stage(const struct slot *slot, struct mount mount, struct list hosts, struct err *err);
void firewall_add_launcher(const struct engine *engine, struct mount mount, cJSON *request);
int firewall_reopen(struct engine *engine, const struct slot *slot, struct err *err);

/* sidecar.c: the sidecar. The caller makes its request. */
const char *sidecar_name(const struct slot *slot);
const char *sidecar_config_dir(const struct slot *slot);
struct list sidecar_variables(const char *hostname);
struct list sidecar_words(const struct spec *spec);
int sidecar_write_policy(const struct spec *spec, const struct slot *slot, struct list hosts,
                         struct err *err);
int sidecar_start(struct engine *engine, const struct slot *slot, const cJSON *request,
                  struct err *err);
int sidecar_save_config(const struct slot *slot, struct list proxy_config, struct err *err);
int sidecar_send_config(struct engine *engine, const struct slot *slot, struct list proxy_config,
                        struct stream *stream, struct err *err);
int sidecar_remove(struct engine *engine, const struct slot *slot, struct err *err);

/* refusals.c */
off_t sidecar_log_size(const struct slot *slot);
void refusals_report(const struct spec *spec, const struct slot *slot, off_t since,
                     struct list blocked);
void sidecar_report(const struct spec *spec, const struct slot *slot, off_t since);
