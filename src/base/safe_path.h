/* Paths that root can write to although others may own their directories. */
#pragma once

#include "base/base.h"

#include <sys/stat.h>

/* A name in a directory that is held open, so that renaming its path leads us nowhere else. */
struct safe_path {
    int directory;
    char *name;
    bool kernel_link; /* `name` is one of /proc's links, which only the kernel can follow */
};

/* Follows only the links of root, of the effective user and of the user who ran sudo. The last
 * component need not exist. */
int safe_path_find(const char *path, struct safe_path *out, struct error *error);
/* Creates the name plus `suffix`, owned by the user who ran sudo. Returns a descriptor or
 * a negative errno, -EEXIST if anything has the name. */
int safe_path_create(const struct safe_path *place, const char *suffix, mode_t mode);
/* Hands something that we created to the user who ran sudo. `fd` may be an O_PATH one. */
void safe_path_give(int fd, const char *name);
/* A name that does not exist is no error. */
int safe_path_remove(const struct safe_path *place, const char *suffix);
/* A path of all zeroes may be closed too. */
void safe_path_close(struct safe_path *place);
bool user_is_trusted(uid_t user);

/* Sets "cannot write PATH: ..." with a remedy that fits `code`, and returns `code`. */
int output_error(struct error *error, int code, const char *path);
