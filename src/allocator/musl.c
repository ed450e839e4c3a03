/* musl's malloc. It is recognised by its code alone, since a static one names no version. */
#include "allocator/allocator.h"
#include "binary/code/constants.h"

#define STATIC_MARKER "__malloc_alloc_meta" /* from 1.2.1 on */
#define SHARED_MARKER "__dls3"

/* The allocator of 1.2.1 and later takes a slot's index and offset from the block's header. */
static struct build_sizing recognise(const struct examined_file *file)
{
    const struct decoded_function *usable = examined_function(file, "", "malloc_usable_size");

    if (examined_symbol(file, "", STATIC_MARKER) ||
        function_uses_all(usable, CONSTANTS(31, 0xffff, -3)))
        return (struct build_sizing){SIZE_MUSL, 0};
    return UNRECOGNISED_BUILD;
}

const struct allocator musl_allocator = {
    .name = "musl",
    .variants = VARIANTS({"", STATIC_MARKER, MARKER_ANY, {c_entry_points}},
                         {"", SHARED_MARKER, MARKER_ANY, {c_entry_points}}),
    .recognise = recognise,
    .examined_functions = TEXTS("malloc_usable_size", STATIC_MARKER),
    .libraries = TEXTS("libc.so", "ld-musl"),
    .library_functions = TEXTS(C_PATTERNS),
};
