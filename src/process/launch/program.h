/* Which file a command names, and which files it will map. All of this runs as the command's user,
 * since it starts a dynamic loader that the program chooses. */
#pragma once

#include "base/base.h"

/* Runs what the kernel takes for neither a program nor a script, as in a shell. */
#define PROGRAM_SHELL "/bin/sh"

struct paths {
    ARRAY(char *) list;
};

/* Searches PATH as a shell does. The caller frees `*path`. */
int program_find(const char *name, char **path, struct error *error);
/* Describes a failed exec. Returns -ENOENT if something is missing, and otherwise -ENOEXEC. */
int program_error(const char *name, int cause, struct error *error);

/* Adds the ELF program behind `path`, then its libraries in search order. */
int program_list_files(const char *path, struct paths *out, struct error *error);
void paths_free(struct paths *paths);
