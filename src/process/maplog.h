/* The kernel's log of new executable mappings. */
#pragma once

#include "base/descriptors.h"
#include "process/maps.h"

/* It outlives a short process or library, which /proc/PID/maps does not. */
struct maplog;

struct maplog_entry {
    pid_t pid;
    uint64_t time;
    bool exec;                 /* all earlier mappings are gone; there is no new one */
    struct maps_entry mapping; /* the log does not give its permissions */
};

/* Each of the log's descriptors is added to `epoll_fd`. */
struct maplog *maplog_open(int epoll_fd);
void maplog_close(struct maplog *log);

enum maplog_reach {
    MAPLOG_THREAD,
    MAPLOG_NEW_THREADS,  /* and the threads that it starts */
    MAPLOG_NEW_CHILDREN, /* and its children too */
};

/* Logs a thread's mappings for as long as the descriptors that this adds stay open. */
int maplog_watch(struct maplog *log, pid_t thread, enum maplog_reach reach,
                 struct descriptors *descriptors);
/* Hands over the new entries, oldest first. */
void maplog_read(struct maplog *log, void (*take)(const struct maplog_entry *, void *context),
                 void *context);
