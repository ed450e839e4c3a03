#include "allocator/allocators.h"

#include <string.h>

/* If a file has the markers of two, the earlier gets its malloc. So an allocator that replaces a C
 * library's comes before the C libraries. */
#define ALLOCATORS(X)     \
    X(jemalloc_allocator) \
    X(tcmalloc_allocator) \
    X(mimalloc_allocator) \
    X(glibc_allocator)    \
    X(musl_allocator)

#define AS_DECLARATION(name) extern const struct allocator name;
#define AS_ROW(name) &(name),

ALLOCATORS(AS_DECLARATION)

const struct allocator unknown_allocator = {
    .name = "unknown",
    .variants = VARIANTS({"",
                          "malloc",
                          MARKER_GLOBAL,
                          {C_LISTS, mallocx_entry_points, cxx_entry_points, google_entry_points}}),
    .linked_functions = TEXTS(EXTENSION_PATTERNS),
};

const struct allocator *const allocators[] = {ALLOCATORS(AS_ROW)(&unknown_allocator), NULL};

const struct allocator *allocator_named(const char *name)
{
    allocators_each (allocator)
        if (!strcmp(allocator->name, name))
            return allocator;
    return NULL;
}

const struct block_headers *block_headers_of(enum size_rule rule)
{
    allocators_each (allocator)
        if (allocator->headers && allocator->headers->rule == rule)
            return allocator->headers;
    return NULL;
}

bool entry_point_is_named(const char *symbol)
{
    size_t length = strcspn(symbol, ".");

    allocators_each (allocator)
        variants_each (variant, allocator)
            entry_points_each (entry, variant)
                if (!strncmp(symbol, entry->name, length) && !entry->name[length])
                    return true;
    return false;
}
