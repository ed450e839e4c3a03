/* Finds the cgroups whose limits hold for memtrace itself, and reads their files. */
#pragma once

#include "base/base.h"

struct cgroup_directories {
    ARRAY(char *) list;
};

/* Its own cgroup and the ancestors that are mounted, in the version 1 hierarchy of a controller, or
 * with "" in version 2. /proc and the mount points are looked for below `root`. */
struct cgroup_directories cgroups_own(const char *root, const char *controller);
void cgroups_free(struct cgroup_directories *directories);

/* The number on the file's first line that starts with `key`, or `otherwise` if there is none.
 * A number of kB comes as bytes. */
uint64_t file_number(const char *directory, const char *name, const char *key, uint64_t otherwise);
