/* Attaches a program to instructions of a file, for one process. */
#pragma once

#include "base/descriptors.h"

#include <sys/types.h>

/* libbpf 1.1 has no name for this attach type. */
#define ATTACH_UPROBE_MULTI 48

/* Which program runs for which process. */
struct probe_link {
    int program;
    bool is_multi; /* links that take many sites; otherwise a perf event for each */
    pid_t pid;
};

struct link_sites {
    const char *path;
    const uint64_t *offsets;
    const uint64_t *semaphores;
    const uint64_t *cookies;
    uint32_t count;
    uint32_t hot; /* this many of the last get a multi link of their own */
};

/* Adds to `links`, also those that were made before a failure. */
int probe_links_create(struct probe_link link, const struct link_sites *sites,
                       struct descriptors *links);

/* The rest take the id of a trace event from `tracefs_define`. Its programs run in every process
 * that has a perf event open on it. The first two return a descriptor or a negative errno. */

/* Adds a program, through a perf event of the calling thread that sets no breakpoint. */
int probe_event_link(int id, int program, uint64_t cookie);
/* Sets the breakpoint in the thread's process. */
int probe_event_open(int id, pid_t thread);
/* Takes the breakpoint out of the processes that no perf event wants it in. */
void probe_event_sweep(int id);
