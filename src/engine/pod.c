/*
 * Turns a request for a container into a Pod that meets the `restricted` Pod Security Standard. A
 * volume becomes a claim, and a path in a volume is written /CLAIM/PATH. run/request.c has refused
 * what a Pod cannot have.
 */
#include "engine/cluster.h"

#define CLAIM_SIZE "20Gi"

/* Makes a DNS label of the text: lower case letters, digits and inner hyphens. */
static const char *as_label(const char *text)
{
    char *label = fmt("%.40s", text);

    for (char *c = label; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)tolower((unsigned char)*c) : '-';
    label += strspn(label, "-");
    while (ends_with(label, "-"))
        label[strlen(label) - 1] = '\0';
    return label;
}

const char *plain_name(const char *hint, const char *identity)
{
    return fmt("%s-%s", as_label(hint), digest_of(LIST(identity)));
}

/* The name of a container's Pod. A sidecar shares the Pod of its run. */
const char *pod_name(const char *container)
{
    if (ends_with(container, SIDECAR_SUFFIX))
        container = text_copy(container, strlen(container) - strlen(SIDECAR_SUFFIX));
    return plain_name(container, container);
}

/* Returns the object at a path such as "a/b", and creates what is missing. */
static cJSON *object_at(cJSON *object, const char *path)
{
    FOR_EACH_TEXT (name, list_split(path, "/"))
        object =
            json_at(object, name) ? json_at(object, name) : cJSON_AddObjectToObject(object, name);
    return object;
}

static cJSON *resource(const char *version, const char *kind, const char *name, const char *spec)
{
    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "apiVersion", version);
    json_set_text(object, "kind", kind);
    json_set_text(object_at(object, "metadata"), "name", name);
    json_set_text(object_at(object, "metadata/labels"), "app.kubernetes.io/managed-by", "dbox");
    cJSON_AddItemToObject(object, "spec", cJSON_Parse(spec));
    return object;
}

static const char *volume_of(const cJSON *mount)
{
    return streq(json_text(mount, "Target"), SIDECAR_DIR)
               ? "egress"
               : list_split(json_text(mount, "Source"), "/").at[0];
}

/* The claims that a request needs, in the order of their first mounts. */
struct list pod_claims(const cJSON *request)
{
    struct list claims = {0};
    const cJSON *mount;

    cJSON_ArrayForEach (mount, json_at(request, "HostConfig/Mounts"))
        if (!streq(volume_of(mount), "egress") && !list_has(claims, volume_of(mount)))
            list_add(&claims, volume_of(mount));
    return claims;
}

/* Escapes each $, because the kubelet would expand $(NAME). */
static const char *literal(const char *text)
{
    struct buf escaped = {0};

    for (; *text; text++)
        buf_add(&escaped, *text == '$' ? "$$" : text, *text == '$' ? 2 : 1);
    return buf_text(&escaped);
}

static void add_mounts(cJSON *container, const cJSON *request)
{
    cJSON *mounts = cJSON_AddArrayToObject(container, "volumeMounts");
    const cJSON *mount;

    cJSON_ArrayForEach (mount, json_at(request, "HostConfig/Mounts")) {
        const char *below = path_below(fmt("/%s", volume_of(mount)), json_text(mount, "Source"));
        cJSON *item = json_append_object(mounts);

        json_set_text(item, "name", volume_of(mount));
        json_set_text(item, "mountPath", json_text(mount, "Target"));
        json_set_text(item, "subPath", below);
        cJSON_AddBoolToObject(item, "readOnly", cJSON_IsTrue(json_at(mount, "ReadOnly")));
    }
}

static void add_limits(cJSON *container, const cJSON *host)
{
    cJSON *limits = object_at(container, "resources/limits");
    double gpus = json_number(host, "DeviceRequests/0/Count");

    if (json_at(host, "Memory"))
        json_set_text(limits, "memory", fmt("%.0f", json_number(host, "Memory")));
    if (json_at(host, "CpuQuota"))
        json_set_text(
            limits, "cpu",
            fmt("%.0fm", 1000 * json_number(host, "CpuQuota") / json_number(host, "CpuPeriod")));
    if (gpus > 0)
        json_set_text(limits, "nvidia.com/gpu", fmt("%.0f", gpus));
}

/*
 * Adds a container to a Pod. Kubernetes logs a container's own output and does not wait for an
 * attach, so dbox-inside starts as "dialled" and gets its streams from a later exec.
 */
static cJSON *add_container(cJSON *containers, const char *name, const cJSON *request)
{
    cJSON *container = cJSON_Parse("{\"imagePullPolicy\": \"IfNotPresent\", \"env\": [],"
                                   "\"terminationMessagePolicy\": \"FallbackToLogsOnError\","
                                   "\"securityContext\": {\"allowPrivilegeEscalation\": false,"
                                   "\"capabilities\": {\"drop\": [\"ALL\"]}}}");
    struct list args = LIST("dialled", name);

    FOR_EACH_TEXT (word, json_texts(json_at(request, "Cmd")))
        list_add(&args, literal(word));
    json_set_text(container, "name", name);
    json_set_text(container, "image", json_text(request, "Image"));
    json_set_text(container, "workingDir", json_text(request, "WorkingDir"));
    cJSON_AddItemToObject(container, "command",
                          cJSON_Duplicate(json_at(request, "Entrypoint"), true));
    json_set_list(container, "args", args);
    FOR_EACH_TEXT (variable, json_texts(json_at(request, "Env"))) {
        cJSON *item = json_append_object(json_at(container, "env"));

        json_set_text(item, "name", text_before(variable, "="));
        json_set_text(item, "value", literal(strchr(variable, '=') + 1));
    }
    add_mounts(container, request);
    add_limits(container, json_at(request, "HostConfig"));
    cJSON_AddItemToArray(containers, container);
    return container;
}

static cJSON *add_volume(cJSON *spec, const char *name, const char *kind)
{
    cJSON *volume = json_append_object(json_at(spec, "volumes"));

    json_set_text(volume, "name", name);
    return object_at(volume, kind);
}

static void add_shared_memory(cJSON *spec, cJSON *container, double bytes)
{
    cJSON *memory = add_volume(spec, "shm", "emptyDir");

    json_set_text(memory, "medium", "Memory");
    json_set_text(memory, "sizeLimit", fmt("%.0f", bytes));
    cJSON_AddItemToArray(json_at(container, "volumeMounts"),
                         cJSON_Parse("{\"name\": \"shm\", \"mountPath\": \"/dev/shm\"}"));
}

/* Labels the Pod as a user of the claim, and makes `term` select the nodes of such Pods. */
static void set_near(cJSON *pod, cJSON *term, const char *claim)
{
    const char *label = fmt("claim.dbox/%s", claim);

    json_set_text(object_at(pod, "metadata/labels"), label, "yes");
    json_set_text(object_at(term, "labelSelector/matchLabels"), label, "yes");
    json_set_text(term, "topologyKey", "kubernetes.io/hostname");
}

/*
 * Puts the Pod on the node where other Pods use the same claims, since only one node can mount
 * each. Two required terms would match only a Pod that meets both, so the others are preferences.
 */
static void pin(cJSON *pod, struct list claims)
{
    cJSON *affinity = object_at(pod, "spec/affinity/podAffinity");
    cJSON *wishes =
        cJSON_AddArrayToObject(affinity, "preferredDuringSchedulingIgnoredDuringExecution");

    set_near(pod,
             json_append_object(cJSON_AddArrayToObject(
                 affinity, "requiredDuringSchedulingIgnoredDuringExecution")),
             claims.at[0]);
    for (size_t i = 1; i < claims.len; i++) {
        cJSON *wish = json_append_object(wishes);

        json_set_integer(wish, "weight", 100);
        set_near(pod, object_at(wish, "podAffinityTerm"), claims.at[i]);
    }
}

/* Makes the Pod. The request may hold a second one, for the sidecar, under "Sidecar". */
cJSON *pod_from_request(const char *container, const cJSON *request, const char *processor,
                        struct list pinning_claims)
{
    cJSON *pod = resource(
        "v1", "Pod", pod_name(container),
        "{\"restartPolicy\": \"Never\", \"terminationGracePeriodSeconds\": 1,"
        "\"automountServiceAccountToken\": false, \"enableServiceLinks\": false,"
        "\"securityContext\": {\"runAsNonRoot\": true, \"fsGroupChangePolicy\": \"OnRootMismatch\","
        "\"seccompProfile\": {\"type\": \"RuntimeDefault\"}},"
        "\"containers\": [], \"initContainers\": [], \"volumes\": []}");
    cJSON *spec = json_at(pod, "spec"),
          *tool = add_container(json_at(spec, "containers"), "tool", request);

    json_set_text(object_at(pod, "metadata/labels"), POD_LABEL, pod_name(container));
    cJSON_AddItemToObject(json_at(pod, "metadata"), "annotations",
                          cJSON_Duplicate(json_at(request, "Labels"), true));
    FOR_EACH_TEXT (name, LIST("runAsUser", "runAsGroup", "fsGroup"))
        json_set_integer(json_at(spec, "securityContext"), name,
                         strtol(json_text(request, "User"), NULL, 10));
    json_set_text(object_at(spec, "nodeSelector"), "kubernetes.io/arch",
                  streq(processor, "aarch64") ? "arm64" : "amd64");
    json_set_text(spec, "hostname", as_label(json_text(request, "Hostname")));
    if (json_at(request, "HostConfig/Runtime"))
        json_set_text(spec, "runtimeClassName", json_text(request, "HostConfig/Runtime"));
    FOR_EACH_TEXT (claim, pod_claims(request))
        json_set_text(add_volume(spec, claim, "persistentVolumeClaim"), "claimName", claim);
    if (json_at(request, "HostConfig/ShmSize"))
        add_shared_memory(spec, tool, json_number(request, "HostConfig/ShmSize"));
    if (json_at(request, "Sidecar")) {
        json_set_text(
            add_container(json_at(spec, "initContainers"), "egress", json_at(request, "Sidecar")),
            "restartPolicy", "Always");
        add_volume(spec, "egress", "emptyDir");
    }
    if (pinning_claims.len > 0)
        pin(pod, pinning_claims);
    return pod;
}

cJSON *claim_named(const char *name)
{
    return resource("v1", "PersistentVolumeClaim", name,
                    "{\"accessModes\": [\"ReadWriteOnce\"],"
                    "\"resources\": {\"requests\": {\"storage\": \"" CLAIM_SIZE "\"}}}");
}

/* Makes a NetworkPolicy that allows nothing. The Pod owns it, so both are removed together. */
cJSON *policy_closing(const cJSON *pod)
{
    const char *name = json_text(pod, "metadata/name");
    cJSON *policy = resource("networking.k8s.io/v1", "NetworkPolicy", name,
                             "{\"policyTypes\": [\"Ingress\", \"Egress\"]}");
    cJSON *owner =
        json_append_object(cJSON_AddArrayToObject(json_at(policy, "metadata"), "ownerReferences"));

    json_set_text(object_at(policy, "spec/podSelector/matchLabels"), POD_LABEL, name);
    json_set_text(owner, "apiVersion", "v1");
    json_set_text(owner, "kind", "Pod");
    json_set_text(owner, "name", name);
    json_set_text(owner, "uid", json_text(pod, "metadata/uid"));
    return policy;
}

/* Describes a Pod as Docker describes a container, with only the fields that dbox reads. */
cJSON *pod_as_container(const cJSON *pod)
{
    const cJSON *mount;
    cJSON *info = cJSON_CreateObject(), *mounts = cJSON_AddArrayToObject(info, "Mounts");

    json_set_text(info, "Id", json_text(pod, "metadata/uid"));
    cJSON_AddItemToObject(object_at(info, "Config"), "Labels",
                          cJSON_Duplicate(json_at(pod, "metadata/annotations"), true));
    cJSON_AddBoolToObject(object_at(info, "State"), "Running",
                          json_at(pod, "status/containerStatuses/0/state/running") &&
                              !json_at(pod, "metadata/deletionTimestamp"));
    cJSON_ArrayForEach (mount, json_at(pod, "spec/containers/0/volumeMounts")) {
        cJSON *item = json_append_object(mounts);

        json_set_text(item, "Source", fmt("/%s", json_text(mount, "name")));
        json_set_text(item, "Destination", json_text(mount, "mountPath"));
    }
    return info;
}
