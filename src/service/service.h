/* Services are containers that outlive dbox. This folder starts, finds, enters and stops them. */
#pragma once

#include "run/run.h"

/* find.c: finds a service's container and its slot. */
struct service {
    const char *name;
    cJSON *info; /* as inspected; NULL if there is no container */
    bool is_running;
};
const char *service_label(const struct service *service, const char *name);
int service_inspect(struct engine *engine, const struct host *host, const char *name,
                    struct service *service, struct err *err);
int service_find(struct engine *engine, const struct host *host, const struct tool *tool,
                 struct service *service, struct err *err);
const char *service_command(const struct spec *spec, const char *verb);
const char *service_remote_engine(const struct host *host, const struct tool *tool);
int service_slot(const struct service *service, struct slot *slot, struct err *err);
struct list service_addresses(struct engine *engine, const struct service *service);

/* drift.c: how a running service differs from its config. */
cJSON *drift_labels(const struct container *container);
bool drift_found(struct engine *engine, struct spec *spec, const struct service *service);
#define FOR_NEW_CONTAINER "for a new container, " ADD_FLAG "--set 'command_container = \"new\"'"
int drift_check_guards(const struct spec *spec, const struct service *service, struct err *err);

/* lifecycle.c: starts, replaces and stops a service. */
int service_lock(const struct host *host, const struct tool *tool, struct err *err);
int service_await_again(struct engine *engine, struct spec *spec, const struct service *service,
                        struct err *err);
int service_replace(struct engine *engine, struct spec *spec, const struct service *old,
                    struct err *err);
int service_stop(struct engine *engine, const struct service *service, struct spec *spec,
                 struct err *err);

/* command.c: runs a command in a service. Returns the tool's exit status, or -1. */
int run_in_service(struct engine *engine, struct spec *spec, const struct run_options *options,
                   struct err *err);
