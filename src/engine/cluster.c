/* The life of a Pod: its claims and images, its start, its streams and its removal. */
#include "engine/cluster.h"

/* In units of the engine's timeout. A cluster may first have to add a node, or pull gigabytes. */
enum { TIMEOUTS_TO_SCHEDULE = 5, TIMEOUTS_TO_START = 20 };
enum { FIRST_PAUSE_MS = 200, LONGEST_PAUSE_MS = 3000 };

/* The reasons for which a waiting container will never start. */
static const char hopeless[] =
    "ImagePullBackOff ErrImageNeverPull InvalidImageName CrashLoopBackOff "
    "CreateContainerConfigError CreateContainerError RunContainerError";

static int get(struct engine *engine, const char *kind, const char *name, cJSON **object,
               struct err *err)
{
    if (kubectl(engine, LIST("get", kind, name, "--ignore-not-found", "--output=json"), NULL,
                object, err) < 0)
        return -1;
    return *object != NULL;
}

static int create(struct engine *engine, const cJSON *object, cJSON **created, struct err *err)
{
    return kubectl(engine, LIST("create", "--validate=false", "--output=json", "--filename=-"),
                   object, created, err);
}

/*
 * Creates the missing claims. An existing one is used as it is, so an admin can supply another
 * size, class or mode. Claims that only one node can mount are added to `pinning`.
 */
static int ensure_claims(struct engine *engine, struct list claims, struct list *pinning,
                         struct err *err)
{
    FOR_EACH_TEXT (name, claims) {
        cJSON *claim;
        int found = get(engine, "persistentvolumeclaim", name, &claim, err);

        if (found < 0 ||
            (!found && create(engine, claim_named(name), NULL, err) < 0 && err->http_status != 409))
            return -1;
        if (!list_has(json_texts(json_at(claim, "spec/accessModes")), "ReadWriteMany"))
            list_add(pinning, name);
    }
    return 0;
}

/* Pushes the request's image and its sidecar's, and replaces their ids with registry names. */
static int publish(struct engine *engine, cJSON *request, struct err *err)
{
    const char *name;

    if (!request)
        return 0;
    if (registry_publish(engine, json_text(request, "Image"), &name, err) < 0)
        return -1;
    cJSON_ReplaceItemInObject(request, "Image", cJSON_CreateString(name));
    return publish(engine, json_at(request, "Sidecar"), err);
}

/* Whether a policy may apply to the Pod. A selector's matchExpressions are assumed to match. */
static bool may_select(const cJSON *policy, const cJSON *pod)
{
    const cJSON *label;

    cJSON_ArrayForEach (label, json_at(policy, "spec/podSelector/matchLabels"))
        if (!cJSON_Compare(
                label,
                cJSON_GetObjectItemCaseSensitive(json_at(pod, "metadata/labels"), label->string),
                true))
            return false;
    return true;
}

/*
 * Creates a NetworkPolicy that allows nothing. Policies add up, so this fails if another policy
 * would allow the Pod any traffic.
 */
static int close_network(struct engine *engine, const cJSON *pod, struct err *err)
{
    cJSON *policies, *policy;

    if (kubectl(engine, LIST("get", "networkpolicies", "--output=json"), NULL, &policies, err) < 0)
        return -1;
    cJSON_ArrayForEach (policy, json_at(policies, "items")) {
        bool allows_traffic = cJSON_GetArraySize(json_at(policy, "spec/egress")) > 0 ||
                              cJSON_GetArraySize(json_at(policy, "spec/ingress")) > 0;

        if (!allows_traffic || !may_select(policy, pod))
            continue;
        err_set(err, "the run's network cannot be closed: the NetworkPolicy %s would open it",
                json_text(policy, "metadata/name"));
        return with_hint(err, "use a namespace in which no policy allows anything to all Pods");
    }
    return create(engine, policy_closing(pod), NULL, err);
}

/* Why a Pod has not started yet. */
struct delay {
    const char *reason, *message;
    bool is_hopeless, is_unscheduled;
};

static struct delay delay_of(const cJSON *pod)
{
    const char *phase = json_text(pod, "status/phase");
    struct delay delay = {json_text(pod, "status/reason"), json_text(pod, "status/message"),
                          streq(phase, "Failed") || streq(phase, "Succeeded"),
                          !json_at(pod, "spec/nodeName")};
    const cJSON *item;

    cJSON_ArrayForEach (item, json_at(pod, "status/conditions"))
        if (delay.is_unscheduled && streq(json_text(item, "type"), "PodScheduled"))
            return (struct delay){json_text(item, "reason"), json_text(item, "message"), false,
                                  true};
    FOR_EACH_TEXT (statuses, LIST("status/initContainerStatuses", "status/containerStatuses")) {
        cJSON_ArrayForEach (item, json_at(pod, statuses)) {
            const cJSON *state = cJSON_GetArrayItem(json_at(item, "state"), 0);

            if (*delay.reason)
                break;
            delay.reason = json_text(state, "reason");
            delay.message = json_text(state, "message");
            delay.is_hopeless |= list_has(list_split(hopeless, " "), delay.reason);
        }
    }
    return delay;
}

/* Returns the Pod's newest warning. Kubernetes reports volume and runtime failures only there. */
static const char *last_warning(struct engine *engine, const char *pod)
{
    cJSON *events = NULL;

    kubectl(engine,
            LIST("get", "events", "--output=json",
                 fmt("--field-selector=type=Warning,involvedObject.name=%s", pod)),
            NULL, &events, &(struct err){0});
    events = json_at(events, "items");
    return json_text(cJSON_GetArrayItem(events, cJSON_GetArraySize(events) - 1), "message");
}

/* Fails with the reason why the Pod did not start. */
static int give_up(struct engine *engine, const cJSON *pod, struct delay delay, struct err *err)
{
    const char *name = json_text(pod, "metadata/name");
    const cJSON *container;

    err_set(err, "the Pod %s cannot start: %s: %s", name, text_printable(delay.reason),
            text_printable(text_trim(*delay.message ? delay.message : last_warning(engine, name))));
    if (!strstr(delay.reason, "ImagePull"))
        return delay.is_hopeless
                   ? -1
                   : with_hint(err, "if it only needs longer, raise DBOX_ENGINE_TIMEOUT");
    FOR_EACH_TEXT (containers, LIST("spec/initContainers", "spec/containers"))
        cJSON_ArrayForEach (container, json_at(pod, containers))
            registry_forget(engine, json_text(container, "image"));
    return with_hint(err,
                     "the nodes must be able to pull from `registry`; a login for it belongs in "
                     "the imagePullSecrets of the namespace's default service account");
}

/* Returns 1 if the Pod runs, 0 if it may still start, or -1. */
static int look_at_start(struct engine *engine, const char *name, int64_t waited_ms,
                         struct err *err)
{
    cJSON *pod;
    int found = get(engine, "pod", name, &pod, err);

    if (found <= 0 || json_at(pod, "metadata/deletionTimestamp"))
        return found < 0 ? -1 : fail(err, "the Pod %s was deleted before it had started", name);
    if (cJSON_IsTrue(json_at(pod_as_container(pod), "State/Running")))
        return 1;
    struct delay delay = delay_of(pod);
    if (delay.is_hopeless || waited_ms / engine->timeout_ms >=
                                 (delay.is_unscheduled ? TIMEOUTS_TO_SCHEDULE : TIMEOUTS_TO_START))
        return give_up(engine, pod, delay, err);
    progress(text_printable(fmt("waiting for a Pod: %s %s", delay.reason, delay.message)));
    return engine->interrupted && engine->interrupted() ? fail(err, "interrupted") : 0;
}

static int await_start(struct engine *engine, const char *name, struct err *err)
{
    int64_t since_ms = clock_ms();
    int state = 0;

    for (int pause_ms = FIRST_PAUSE_MS; state == 0;
         pause_ms += pause_ms < LONGEST_PAUSE_MS ? pause_ms / 4 : 0) {
        sleep_ms(pause_ms);
        state = look_at_start(engine, name, clock_ms() - since_ms, err);
    }
    progress_end();
    return state < 0 ? -1 : 0;
}

int cluster_create(struct engine *engine, const char *name, const cJSON *request, struct err *err)
{
    /* Parsing makes numbers of the integers, which are raw text in a request. */
    cJSON *copy = cJSON_Parse(cJSON_PrintUnformatted(request)), *pod;
    struct list pinning = {0};

    if (publish(engine, copy, err) < 0 ||
        ensure_claims(engine, pod_claims(copy), &pinning, err) < 0 ||
        create(engine, pod_from_request(name, copy, engine->can.processor, pinning), &pod, err) < 0)
        return -1;
    if (streq(json_text(request, "HostConfig/NetworkMode"), "none") &&
        close_network(engine, pod, err) < 0)
        return -1;
    return await_start(engine, pod_name(name), err);
}

int cluster_inspect(struct engine *engine, const char *name, cJSON **info, struct err *err)
{
    cJSON *pod;
    int found = get(engine, "pod", pod_name(name), &pod, err);

    *info = found > 0 ? pod_as_container(pod) : NULL;
    return found;
}

/* Polls for the removal, because `kubectl --wait` needs the right to list and watch Pods. */
int cluster_remove(struct engine *engine, const char *name, bool waits, struct err *err)
{
    int64_t since_ms = clock_ms();
    cJSON *pod;
    int found = 0;

    if (kubectl(engine, LIST("delete", "pod", pod_name(name), "--ignore-not-found", "--wait=false"),
                NULL, NULL, err) < 0)
        return -1;
    for (; waits && (found = get(engine, "pod", pod_name(name), &pod, err)) > 0; sleep_ms(1000))
        if (engine_too_slow(engine, clock_ms() - since_ms))
            return fail(err, "the cluster has not yet removed the Pod %s", pod_name(name));
    return found < 0 ? -1 : 1;
}

/* Safe while the claim is in use: the cluster keeps it until no Pod mounts it. */
int cluster_remove_claim(struct engine *engine, const char *name, struct err *err)
{
    struct list words =
        LIST("delete", "persistentvolumeclaim", name, "--ignore-not-found", "--wait=false");

    return kubectl(engine, words, NULL, NULL, err) < 0 ? -1 : 1;
}

/* Without an `argv`, attaches to the container's first process. */
int cluster_exec(struct engine *engine, const char *name, struct list argv, struct stream *stream,
                 struct err *err)
{
    const char *container = ends_with(name, SIDECAR_SUFFIX) ? "egress" : "tool";
    struct list words = LIST("exec", "--stdin", "--container", container, pod_name(name), "--");

    list_extend(&words, argv.len ? argv : LIST("/sandbox/dbox-inside", "dial", container));
    return kubectl_stream(engine, words, stream, err);
}
