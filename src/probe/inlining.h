/* Notices an allocator whose fast path link-time optimisation has copied into its callers. */
#ifndef MEMTRACE_PROBE_INLINING_H
#define MEMTRACE_PROBE_INLINING_H

#include "resolve.h"

/* Adds a binding for each slow path that a function outside the allocator calls. The probe on it
 * counts a loss, so a program that holds such code and never runs it is not blamed. */
void inlining_bind(const struct object *object, size_t file, struct bindings *bindings);

#endif
