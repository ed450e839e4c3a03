/* The tcmalloc of gperftools, and Google's. Both keep their entry points from being inlined. */
#include "bpf/allocator/tcmalloc.h"

#include "allocator/allocator.h"
#include "allocator/tcmalloc/walker.h"
#include "binary/code/constants.h"

#define SIZE_MAP_INIT "_ZN8tcmalloc7SizeMap4InitEv"

/* Its other functions are aliases of the standard ones. So are the last two, except in its
 * debugging library. */
static const struct entry_point own_entry_points[] = {
    {"tc_malloc_skip_new_handler", "s", ROLE_ALLOC, 0, false},
    {"tc_cfree", "p", ROLE_FREE, 0, false},
    {"tc_free_sized", "p", ROLE_FREE, 0, false},
    {0},
};

static const struct allocator_variant variants[] = {
    {"", "tc_malloc", MARKER_IS_MALLOC, {C_LISTS, cxx_entry_points, own_entry_points}},
    {"tc_", "malloc", MARKER_ANY, {c_entry_points}},
    /* Google's, whose classes depend on its configuration and on experiments. */
    {"",
     "TCMallocInternalMalloc",
     MARKER_IS_MALLOC,
     {C_LISTS, mallocx_entry_points, cxx_entry_points, google_entry_points}},
    {0},
};

/* tc_nallocx looks a size up in the table, and names no other variable. The debugging library,
 * whose blocks have the requested size, does not look classes up in tc_malloc. */
static struct build_sizing recognise(const struct examined_file *file)
{
    const struct decoded_function *version = examined_function(file, "", "tc_version");
    const struct decoded_function *lookup = examined_function(file, "", "tc_nallocx");
    const struct decoded_function *init = examined_function(file, "", SIZE_MAP_INIT);
    uint64_t table = function_only_variable(file->object, lookup);

    if (!table || !function_uses(version, 2) || !function_uses(init, TCMALLOC_PAGE) ||
        !function_uses_all(lookup, CONSTANTS(TCMALLOC_FINE_SIZES, TCMALLOC_LARGEST_CLASS,
                                             TCMALLOC_COARSE_BIAS, TCMALLOC_CLASS_SIZES)) ||
        !function_uses_all(examined_function(file, "", "tc_malloc"),
                           CONSTANTS(TCMALLOC_FINE_SIZES, TCMALLOC_LARGEST_CLASS)))
        return UNRECOGNISED_BUILD;
    if (function_uses_any(version, CONSTANTS(9, 10)))
        return (struct build_sizing){SIZE_TCMALLOC, table};
    if (!function_uses(init, TCMALLOC_LEAST_PAGES))
        return UNRECOGNISED_BUILD;
    if (function_uses_any(version, CONSTANTS(11, 12, 13, 14, 15, 16, 17)))
        return (struct build_sizing){SIZE_TCMALLOC_2_11, table};
    return function_uses(version, 18) ? (struct build_sizing){SIZE_TCMALLOC_2_18, table}
                                      : UNRECOGNISED_BUILD;
}

const struct allocator tcmalloc_allocator = {
    .name = "tcmalloc",
    .variants = variants,
    .recognise = recognise,
    .examined_functions = TEXTS("tc_version", "tc_malloc", "tc_nallocx", SIZE_MAP_INIT),
    .walker = &tcmalloc_walker,
    .failure_handlers = TEXTS("_ZN8tcmalloc13cpp_throw_oomEm", "_ZN8tcmalloc15cpp_nothrow_oomEm"),
    .symbol_prefixes = TEXTS("tc_", "tcmalloc", "TCMalloc"),
    .libraries = TEXTS("libtcmalloc"),
    .library_functions = TEXTS("*"),
    .linked_functions = TEXTS("tc_*", EXTENSION_PATTERNS),
    .harmless_functions = TEXTS("tcmalloc_backtrace_*"),
};
