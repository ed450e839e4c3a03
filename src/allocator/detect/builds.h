/* What a file's code shows about the way that its allocators were built. */
#pragma once

#include "allocator/allocator.h"

struct allocator_build {
    struct table rules;    /* enum size_rule, by the address of a struct allocator */
    struct table handlers; /* the addresses of the failure handlers, as keys */
    uint64_t variable;     /* the address of the one that a size rule reads, or 0 */
};

struct allocator_build build_examine(const struct object *object, struct code *code);
void build_free(struct allocator_build *build);

/* SIZE_REQUESTED unless the build was recognised. */
enum size_rule build_size_rule(const struct allocator_build *build,
                               const struct allocator *allocator);
