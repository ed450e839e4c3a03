/* The guard's main thread, which makes and closes links as memtrace asks. */
#pragma once

#include "trace/guard/protocol.h"
#include "trace/kernel/kernel.h"

/* Runs in the forked guard, until memtrace closes `socket`. */
void guard_serve(const struct kernel *kernel, struct guard_memory *memory, int socket, int reports)
    __attribute__((noreturn));
