#include "model/container.h"

#include "base/base.h"

#include <string.h>

/* What comes before the id in a cgroup's name. With the cgroupfs driver nothing does. Conmon's
 * cgroups hold an id too, but lie outside the container. */
static const char *const prefixes[] = {"",         "docker-", "cri-containerd-", "containerd-",
                                       "nerdctl-", "crio-",   "libpod-"};

static const char *id_in(const char *name, size_t length)
{
    static const char scope[] = ".scope";
    size_t suffix = sizeof(scope) - 1;

    if (length > suffix && !memcmp(name + length - suffix, scope, suffix))
        length -= suffix;
    if (length < CONTAINER_ID_LENGTH)
        return NULL;

    size_t lead = length - CONTAINER_ID_LENGTH;
    if (strspn(name + lead, "0123456789abcdef") != CONTAINER_ID_LENGTH)
        return NULL;
    /* SLICE:RUNTIME:ID, where the runtime does not use systemd's driver and the kubelet does. */
    if (lead && name[lead - 1] == ':')
        return name + lead;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strlen(prefixes[i]) == lead && !memcmp(name, prefixes[i], lead))
            return name + lead;
    return NULL;
}

/* Of nested containers, the innermost counts. */
struct container container_of_cgroup(const char *path)
{
    struct container container = {0};

    while (*path) {
        size_t length = strcspn(path, "/");
        const char *id = id_in(path, length);

        if (id)
            memcpy(container.id, id, CONTAINER_ID_LENGTH);
        path += length + (path[length] == '/');
    }
    return container;
}
