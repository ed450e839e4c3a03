/* Reads what the programs have counted. */
#pragma once

#include "trace/kernel/kernel.h"

/* Returns once every program that was running at the call has ended. */
void kernel_wait_for_writers(const struct kernel *kernel);
/* Since loading. */
void kernel_losses(const struct kernel *kernel, uint64_t losses[LOSS_COUNT]);

/* Visits a hash map's entries in batches, and deletes those for which `visit` returns true.
 * `between` runs after each batch, and returns false to stop. Any thread may do this. */
struct map_scan {
    size_t key_size;
    size_t value_size;
    bool (*visit)(const void *key, const void *value, void *context);
    bool (*between)(void *context);
    void *context;
};

int map_scan_run(int map, const struct map_scan *scan);
/* Has a stack or code object sent again when it is next seen. */
void kernel_withdraw_sent(const struct kernel *kernel, uint64_t id);
