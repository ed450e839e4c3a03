/* Finds the Debian package that has a file's debug symbols, from dpkg's lists of files. */
#pragma once

#define DPKG_LISTS "/var/lib/dpkg/info"

/* `lists` is a directory of our own, since a container's lists belong to its tenant. Gives NULL
 * unless a package has a file at `path` with this build id. The caller frees the name. */
char *debug_package_of(const char *lists, const char *path, const char *build_id);
