/* Finds a process's perf map, in a directory where anybody may have put anything. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

struct perf_file {
    int process_fd;   /* its directory in /proc, which a reused pid does not revive */
    int directory_fd; /* its /tmp, which can be a mount that goes with the process */
    uid_t user;
    time_t started;
    char path[32];
};

/* Leaves nothing to close when it fails. */
bool perf_file_locate(struct perf_file *file, pid_t thread);
/* Returns a descriptor or -1. `refusal` is set when a file is there but is not to be believed. */
int perf_file_open(struct perf_file *file, const char **refusal);
void perf_file_close(struct perf_file *file);
