/* The Kubernetes side of container.c. Only this folder includes it. */
#pragma once

#include "engine/engine.h"
#include "term/term.h"

#define CLUSTER_SCHEME "kubernetes://"
#define POD_LABEL "dbox.pod"
#define SIDECAR_SUFFIX ".egress"

/* kubectl.c: runs the user's kubectl. `output` is set to NULL if kubectl printed nothing. */
int kubectl_connect(struct engine *engine, const char *choice, struct err *err);
int kubectl(const struct engine *engine, struct list words, const cJSON *input, cJSON **output,
            struct err *err);
int kubectl_stream(const struct engine *engine, struct list words, struct stream *stream,
                   struct err *err);

/* registry.c: pushes an image, and sets `name` to the name that the cluster pulls it by. */
int registry_publish(struct engine *engine, const char *id, const char **name, struct err *err);
void registry_forget(const struct engine *engine, const char *name);

/* pod.c: turns a request for a container into the cluster's objects. It does no I/O. */
const char *pod_name(const char *container);
struct list pod_claims(const cJSON *request);
cJSON *pod_from_request(const char *container, const cJSON *request, const char *processor,
                        struct list pinning_claims);
cJSON *claim_named(const char *name);
cJSON *policy_closing(const cJSON *pod);
cJSON *pod_as_container(const cJSON *pod);

/* cluster.c: creates, inspects and removes Pods, and opens streams to them. */
int cluster_create(struct engine *engine, const char *name, const cJSON *request, struct err *err);
int cluster_inspect(struct engine *engine, const char *name, cJSON **info, struct err *err);
int cluster_remove(struct engine *engine, const char *name, bool waits, struct err *err);
int cluster_remove_claim(struct engine *engine, const char *name, struct err *err);
int cluster_exec(struct engine *engine, const char *name, struct list argv, struct stream *stream,
                 struct err *err);
