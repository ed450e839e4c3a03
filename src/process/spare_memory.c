#include "process/spare_memory.h"

#include "process/cgroups.h"

#include <sys/param.h>
#include <sys/resource.h>

#define UNKNOWN UINT64_MAX

struct cgroup_limit {
    const char *file;
    const char *key; /* of its line, or "" */
    const char *usage_file;
};

struct cgroup_version {
    const char *controller; /* as /proc/self/cgroup lists it */
    const char *cache_keys[2];
    struct cgroup_limit limits[3];
};

static const struct cgroup_version versions[] = {
    {"",
     {"active_file ", "inactive_file "},
     {{"memory.max", "", "memory.current"}, {"memory.high", "", "memory.current"}}},
    {"memory",
     {"total_active_file ", "total_inactive_file "},
     {{"memory.limit_in_bytes", "", "memory.usage_in_bytes"},
      {"memory.memsw.limit_in_bytes", "", "memory.memsw.usage_in_bytes"},
      /* This one also covers the ancestors that a container's mount does not show. */
      {"memory.stat", "hierarchical_memory_limit ", "memory.usage_in_bytes"}}},
};

static uint64_t left_of(uint64_t limit, uint64_t used)
{
    return limit == UNKNOWN ? UNKNOWN : limit - MIN(limit, used);
}

static uint64_t spare_in_cgroup(const struct cgroup_version *version, const char *directory)
{
    uint64_t spare = UNKNOWN, cache = 0;

    for (size_t i = 0; i < COUNT_OF(version->cache_keys); i++)
        cache += file_number(directory, "memory.stat", version->cache_keys[i], 0);
    for (size_t i = 0; i < COUNT_OF(version->limits) && version->limits[i].file; i++) {
        const struct cgroup_limit *limit = &version->limits[i];
        uint64_t used = left_of(file_number(directory, limit->usage_file, "", 0), cache);
        uint64_t left = left_of(file_number(directory, limit->file, limit->key, UNKNOWN), used);

        spare = MIN(spare, left);
    }
    return spare;
}

static uint64_t spare_in_hierarchy(const char *root, const struct cgroup_version *version)
{
    struct cgroup_directories directories = cgroups_own(root, version->controller);
    uint64_t spare = UNKNOWN;

    array_each (directory, &directories.list) {
        uint64_t left = spare_in_cgroup(version, *directory);

        spare = MIN(spare, left);
    }
    cgroups_free(&directories);
    return spare;
}

static uint64_t spare_in_rlimit(const char *root, int resource, const char *usage_key)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return UNKNOWN;
    return left_of(limit.rlim_cur, file_number(root, "proc/self/status", usage_key, 0));
}

uint64_t memory_spare_below(const char *root)
{
    const uint64_t left[] = {
        file_number(root, "proc/meminfo", "MemAvailable:", UNKNOWN),
        spare_in_hierarchy(root, &versions[0]),
        spare_in_hierarchy(root, &versions[1]),
        spare_in_rlimit(root, RLIMIT_AS, "VmSize:"),
        spare_in_rlimit(root, RLIMIT_DATA, "VmData:"),
    };
    uint64_t spare = UNKNOWN;

    for (size_t i = 0; i < COUNT_OF(left); i++)
        spare = MIN(spare, left[i]);
    return spare;
}

uint64_t memory_spare(void)
{
    return memory_spare_below("");
}
