/* The name under which a program was started. A link can make that differ from its file's name:
 * Debian's redis-server is a link to redis-check-rdb. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

struct program_name {
    char *name;
    char *alias_of; /* the path of the file that reports should call by `name`, or "" */
};

/* A process can rewrite its arguments, its `comm` and all its memory, so a name is believed only
 * if it leads to the file that the process runs. Failing that, as for a script, it is the `comm`,
 * which is "" for a process that has gone. `thread` is one that has the address space. */
struct program_name program_name_read(pid_t pid, pid_t thread);
struct program_name program_name_copy(const char *name, const char *alias_of);
void program_name_free(struct program_name *name);
/* Whether `name` should stand for the file. python3.11 says all that python3 does, and stays. */
bool program_name_is_alias(const char *name, const char *path);
