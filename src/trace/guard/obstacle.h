/* What can keep probes out of a process. */
#pragma once

#include "shared.h"

/* name, and words that follow "process N ". */
#define OBSTACLES(X)                                                                             \
    X(OBSTACLE_NONE, "")                                                                         \
    X(OBSTACLE_PATCHED, "has patched its code in memory, as libraries that hook functions do")   \
    X(OBSTACLE_WRITABLE, "has made its code writable, and the kernel puts no breakpoint there")  \
    X(OBSTACLE_COPIED, "runs a copy of its code, as for huge pages, which cannot be probed")     \
    X(OBSTACLE_TRANSLATED, "runs under a translator of code, such as valgrind")                  \
    X(OBSTACLE_MISSING, "no longer has its breakpoints, as after discarding pages of its code")  \
    X(OBSTACLE_DEBUGGER, "is under a debugger or strace, and probes clash with its breakpoints") \
    X(OBSTACLE_SHADOW_STACK, "has a shadow stack, which a probe on a call instruction corrupts") \
    X(OBSTACLE_LATE, "was being slowed while memtrace was stopped or got no CPU")                \
    X(OBSTACLE_NO_GUARD, "cannot be probed, since memtrace-guard has been killed")               \
    X(OBSTACLE_FAILED, "could not be probed")

enum obstacle {
    OBSTACLES(AS_ENUM)
};
