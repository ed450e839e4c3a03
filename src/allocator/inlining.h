/* Notices an allocator whose fast path link-time optimisation has copied into its callers. */
#pragma once

#include "allocator/resolve.h"

/* Adds a binding for each slow path that a function outside the allocator calls. The probe on it
 * counts a loss, so a program that holds such code and never runs it is not blamed. */
void inlining_bind(const struct object *object, size_t file, struct bindings *bindings);
