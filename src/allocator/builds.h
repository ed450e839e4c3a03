/* What a file's code shows about the way that its allocator was built. */
#pragma once

#include "allocator/allocators.h"
#include "binary/code/code.h"

#define BUILD_RECOGNISERS 5

struct build {
    enum size_rule rules[BUILD_RECOGNISERS]; /* by allocator; SIZE_REQUESTED where none is proved */
    struct table handlers;                   /* the addresses of its failure_handlers, as keys */
    uint64_t variable; /* the address of the one that its size rule reads, or 0 */
};

struct build build_examine(const struct object *object, struct code *code);
void build_free(struct build *build);

/* The rule of a build that was proved, or else the one that holds for every build. */
enum size_rule build_size_rule(const struct build *build, const struct allocator *allocator);
