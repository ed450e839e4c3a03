/* What a file's code shows about the way that its allocator was built. */
#ifndef MEMTRACE_PROBE_BUILDS_H
#define MEMTRACE_PROBE_BUILDS_H

#include "allocators.h"
#include "code.h"

struct build {
    uint32_t proved;       /* a bit for each row of the table of known builds */
    struct table handlers; /* the addresses of its failure_handlers, as keys */
    bool has_profiler;     /* which the program can turn on at any time */
};

struct build build_examine(const struct object *object, struct code *code);
void build_free(struct build *build);

/* Whether it may walk the stack from inside a call, as profilers and sanitizers do. */
bool build_walks_stacks(const struct build *build, const struct allocator *allocator);
/* The rule of a build that was proved, or else the one that holds for every build. */
enum size_rule build_size_rule(const struct build *build, const struct allocator *allocator);

#endif
