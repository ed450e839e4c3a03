/* Chooses the instruction at which a function's calls are seen to begin. */
#ifndef MEMTRACE_PROBE_ENTRY_H
#define MEMTRACE_PROBE_ENTRY_H

#include "code.h"

/* Chooses the cheapest instruction that is as good as the one at `*address`, and updates the
 * address and the cookie. `entries` has the addresses of all entry points in the file as its keys.
 * Without `cheapest`, it moves only as far as it must. Returns false if nothing can be probed. */
bool entry_choose(struct code *code, const struct table *entries, bool cheapest, uint64_t *address,
                  struct probe_cookie *cookie);

#endif
