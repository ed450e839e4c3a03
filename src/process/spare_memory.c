#include "process/spare_memory.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#define UNKNOWN UINT64_MAX

struct cgroup_limit {
    const char *file;
    const char *key; /* of its line, or "" */
    const char *usage_file;
};

struct cgroup_version {
    const char *file_system;
    const char *controller; /* as /proc/self/cgroup lists it */
    const char *cache_keys[2];
    struct cgroup_limit limits[3];
};

static const struct cgroup_version versions[] = {
    {"cgroup2",
     "",
     {"active_file ", "inactive_file "},
     {{"memory.max", "", "memory.current"}, {"memory.high", "", "memory.current"}}},
    {"cgroup",
     "memory",
     {"total_active_file ", "total_inactive_file "},
     {{"memory.limit_in_bytes", "", "memory.usage_in_bytes"},
      {"memory.memsw.limit_in_bytes", "", "memory.memsw.usage_in_bytes"},
      /* This one also covers the ancestors that a container's mount does not show. */
      {"memory.stat", "hierarchical_memory_limit ", "memory.usage_in_bytes"}}},
};

static FILE *open_in(const char *directory, const char *name)
{
    char *path = text_format("%s/%s", directory, name);
    FILE *file = fopen(path, "re");

    free(path);
    return file;
}

/* The bytes on the first line that starts with `key`, or `otherwise` if there is no number. */
static uint64_t read_bytes(const char *directory, const char *name, const char *key,
                           uint64_t otherwise)
{
    FILE *file = open_in(directory, name);
    char line[256], *unit;

    if (!file)
        return otherwise;
    while (fgets(line, sizeof(line), file)) {
        if (!text_starts_with(line, key))
            continue;

        const char *digits = line + strlen(key) + strspn(line + strlen(key), " \t");
        if (isdigit((unsigned char)*digits)) {
            otherwise = strtoull(digits, &unit, 10);
            otherwise *= text_starts_with(unit, " kB") ? 1024 : 1;
        }
        break;
    }
    fclose(file);
    return otherwise;
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
    return limit == UNKNOWN ? UNKNOWN : limit - MIN(limit, used);
}

static uint64_t spare_in_cgroup(const struct cgroup_version *version, const char *directory)
{
    uint64_t spare = UNKNOWN, cache = 0;

    for (size_t i = 0; i < COUNT_OF(version->cache_keys); i++)
        cache += read_bytes(directory, "memory.stat", version->cache_keys[i], 0);
    for (size_t i = 0; i < COUNT_OF(version->limits) && version->limits[i].file; i++) {
        const struct cgroup_limit *limit = &version->limits[i];
        uint64_t used = left_of(read_bytes(directory, limit->usage_file, "", 0), cache);
        uint64_t left = left_of(read_bytes(directory, limit->file, limit->key, UNKNOWN), used);

        spare = MIN(spare, left);
    }
    return spare;
}

/* Whether a list with commas has the word. An empty list has the empty word. */
static bool is_listed(const char *list, const char *word)
{
    for (const char *end;; list = end + 1) {
        end = strchrnul(list, ',');
        if ((size_t)(end - list) == strlen(word) && text_starts_with(list, word))
            return true;
        if (!*end)
            return false;
    }
}

/* NULL if there is none. The caller frees it. */
static char *own_cgroup(const char *root, const struct cgroup_version *version)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    char *line = NULL, *path = NULL;
    size_t capacity = 0;

    if (!file)
        return NULL;
    while (!path && getline(&line, &capacity, file) > 0) {
        char *rest = line;

        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && is_listed(controllers, version->controller))
            path = text_copy(strsep(&rest, "\n"));
    }
    free(line);
    fclose(file);
    return path;
}

/* The kernel writes a space or a backslash in a mount's paths as three octal digits. */
static char *unescape(char *path)
{
    char *out = path;

    for (const char *in = path; *in; in++) {
        bool is_escape = *in == '\\' && strspn(in + 1, "01234567") >= 3;

        *out++ = (char)(is_escape ? (in[1] & 3) << 6 | (in[2] & 7) << 3 | (in[3] & 7) : *in);
        in += is_escape ? 3 : 0;
    }
    *out = '\0';
    return path;
}

/* `line` is from mountinfo. A mount may show only the part of the hierarchy below some cgroup. */
static uint64_t spare_in_mount(const char *root, const struct cgroup_version *version,
                               const char *cgroup, char *line)
{
    char *fields[5], *rest = strstr(line, " - ");

    if (!rest)
        return UNKNOWN;
    *rest = '\0';
    rest += strlen(" - ");
    const char *file_system = strsep(&rest, " ");
    strsep(&rest, " ");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!rest || !fields[4] || strcmp(file_system, version->file_system) != 0 ||
        (*version->controller && !is_listed(strsep(&rest, "\n"), version->controller)))
        return UNKNOWN;

    const char *top = strcmp(fields[3], "/") ? unescape(fields[3]) : "";
    size_t hidden = strlen(top);
    if (!text_starts_with(cgroup, top) || (cgroup[hidden] && cgroup[hidden] != '/'))
        return UNKNOWN;

    char *directory = text_format("%s%s%s/", root, unescape(fields[4]), cgroup + hidden);
    char *below_mount = directory + strlen(root) + strlen(fields[4]);
    uint64_t spare = UNKNOWN;
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        uint64_t left = spare_in_cgroup(version, directory);
        spare = MIN(spare, left);
    }
    free(directory);
    return spare;
}

static uint64_t spare_in_hierarchy(const char *root, const struct cgroup_version *version)
{
    char *cgroup = own_cgroup(root, version), *line = NULL;
    FILE *mounts = cgroup ? open_in(root, "proc/self/mountinfo") : NULL;
    uint64_t spare = UNKNOWN;
    size_t capacity = 0;

    while (mounts && getline(&line, &capacity, mounts) > 0) {
        uint64_t left = spare_in_mount(root, version, cgroup, line);

        spare = MIN(spare, left);
    }
    if (mounts)
        fclose(mounts);
    free(line);
    free(cgroup);
    return spare;
}

static uint64_t spare_in_rlimit(const char *root, int resource, const char *usage_key)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return UNKNOWN;
    return left_of(limit.rlim_cur, read_bytes(root, "proc/self/status", usage_key, 0));
}

uint64_t memory_spare_below(const char *root)
{
    const uint64_t left[] = {
        read_bytes(root, "proc/meminfo", "MemAvailable:", UNKNOWN),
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
