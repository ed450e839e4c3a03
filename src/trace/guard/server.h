/* The guard's main thread, which makes and closes links as memtrace asks. */
#pragma once

#include "trace/guard/protocol.h"
#include "trace/kernel/kernel.h"

/* What a guard that has definitions to delete gets at memtrace's death, in place of SIGKILL. It
 * reaches a stopped guard too. */
#define GUARD_DEATH_SIGNAL SIGCONT

/* Runs in the forked guard, until memtrace closes `socket` or dies. */
void guard_serve(const struct kernel *kernel, struct guard_memory *memory, pid_t memtrace,
                 int socket, int reports) __attribute__((noreturn));
