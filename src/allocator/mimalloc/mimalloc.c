/* mimalloc 2 and 3, in place of malloc or beside it. */
#include "bpf/allocator/mimalloc.h"

#include "allocator/allocator.h"
#include "allocator/mimalloc/walker.h"
#include "binary/code/constants.h"

#define IN_WORDS QUIRK(QUIRK_SIZE_IN_WORDS)
#define FAILURE_FREES QUIRK(QUIRK_FAILURE_FREES)

// clang-format off
/* A function of mimalloc, and its twins that take a heap or a thread's part of one first. In
 * version 3.2, a heap became something that threads share, and the arguments stayed as they were. */
#define MI_TWINS(name, arguments, role, flags, hot)     \
    {"mi_" name, arguments, role, flags, hot},          \
    {"mi_heap_" name, "-" arguments, role, flags, hot}, \
    {"mi_theap_" name, "-" arguments, role, flags, hot}
// clang-format on

static const struct entry_point own_entry_points[] = {
    {"mi_free", "p", ROLE_FREE, 0, true},
    {"mi_free_size", "p", ROLE_FREE, 0, false},
    {"mi_free_aligned", "p", ROLE_FREE, 0, false},
    {"mi_free_size_aligned", "p", ROLE_FREE, 0, false},
    {"mi_free_small", "p", ROLE_FREE, 0, false},
    {"mi_free_small_nonnull", "p", ROLE_FREE, 0, false},
    {"mi_free_small_local", "p", ROLE_FREE, 0, false},
    {"mi_free_small_local_nonnull", "p", ROLE_FREE, 0, false},
    {"mi_ufree", "p", ROLE_FREE, 0, false},
    {"mi_cfree", "p", ROLE_FREE, 0, false},
    {"mi_posix_memalign", "pas", ROLE_ALLOC_OUT, 0, false},
    {"mi_memalign", "as", ROLE_ALLOC, 0, false},
    {"mi_aligned_alloc", "as", ROLE_ALLOC, 0, false},
    {"mi_valloc", "s", ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"mi_pvalloc", "s", ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"mi_reallocarray", "pns", ROLE_REALLOC, 0, false},
    {"mi_umalloc", "s", ROLE_ALLOC, 0, false},
    {"mi_theap_umalloc", "-s", ROLE_ALLOC, 0, false},
    {"mi_uzalloc", "s", ROLE_ALLOC, 0, false},
    {"mi_umalloc_small", "s", ROLE_ALLOC, 0, false},
    {"mi_uzalloc_small", "s", ROLE_ALLOC, 0, false},
    {"mi_ucalloc", "ns", ROLE_ALLOC, 0, false},
    {"mi_umalloc_aligned", "sa", ROLE_ALLOC, 0, false},
    {"mi_uzalloc_aligned", "sa", ROLE_ALLOC, 0, false},
    {"mi_urealloc", "ps", ROLE_REALLOC, 0, false},
    {"mi_aligned_recalloc", "pnsa", ROLE_REALLOC, 0, false},
    {"mi_aligned_offset_recalloc", "pnsa", ROLE_REALLOC, 0, false},
    {"mi_wcsdup", "", ROLE_ALLOC, 0, false},
    {"mi_mbsdup", "", ROLE_ALLOC, 0, false},
    {"mi_heap_destroy", "", ROLE_FREE, QUIRK(QUIRK_DESTROYS_HEAP), false},
    {"mi_subproc_destroy", "", ROLE_FREE, QUIRK(QUIRK_DESTROYS_HEAP), false},
    {"mi_new", "s", ROLE_ALLOC, THROWS, true},
    {"mi_new_nothrow", "s", ROLE_ALLOC, THROWS, false},
    {"mi_new_n", "ns", ROLE_ALLOC, THROWS, false},
    {"mi_new_aligned", "sa", ROLE_ALLOC, THROWS, false},
    {"mi_new_aligned_nothrow", "sa", ROLE_ALLOC, THROWS, false},
    {"mi_heap_alloc_new", "-s", ROLE_ALLOC, THROWS, false},
    {"mi_heap_alloc_new_n", "-ns", ROLE_ALLOC, THROWS, false},
    {"mi_heap_try_new", "-s", ROLE_ALLOC, THROWS, false},
    {"mi_theap_alloc_new", "-s", ROLE_ALLOC, THROWS, false},
    {"mi_theap_alloc_new_n", "-ns", ROLE_ALLOC, THROWS, false},
    {"mi_theap_alloc_new_nothrow", "-s", ROLE_ALLOC, THROWS, false},
    {"mi_new_realloc", "ps", ROLE_REALLOC, THROWS, false},
    {"mi_new_reallocn", "pns", ROLE_REALLOC, THROWS, false},
    MI_TWINS("malloc", "s", ROLE_ALLOC, 0, true),
    MI_TWINS("malloc_aligned", "sa", ROLE_ALLOC, 0, true),
    MI_TWINS("malloc_small", "s", ROLE_ALLOC, 0, false),
    MI_TWINS("zalloc_small", "s", ROLE_ALLOC, 0, false),
    MI_TWINS("wmalloc_small", "s", ROLE_ALLOC, IN_WORDS, false),
    MI_TWINS("wzalloc_small", "s", ROLE_ALLOC, IN_WORDS, false),
    MI_TWINS("mallocn", "ns", ROLE_ALLOC, 0, false),
    MI_TWINS("zalloc", "s", ROLE_ALLOC, 0, false),
    MI_TWINS("calloc", "ns", ROLE_ALLOC, 0, false),
    MI_TWINS("malloc_aligned_at", "sa", ROLE_ALLOC, 0, false),
    MI_TWINS("zalloc_aligned", "sa", ROLE_ALLOC, 0, false),
    MI_TWINS("zalloc_aligned_at", "sa", ROLE_ALLOC, 0, false),
    MI_TWINS("calloc_aligned", "nsa", ROLE_ALLOC, 0, false),
    MI_TWINS("calloc_aligned_at", "nsa", ROLE_ALLOC, 0, false),
    MI_TWINS("strdup", "", ROLE_ALLOC, 0, false),
    MI_TWINS("strndup", "", ROLE_ALLOC, 0, false),
    MI_TWINS("realloc", "ps", ROLE_REALLOC, 0, false),
    MI_TWINS("reallocn", "pns", ROLE_REALLOC, 0, false),
    MI_TWINS("reallocf", "ps", ROLE_REALLOC, FAILURE_FREES, false),
    MI_TWINS("rezalloc", "ps", ROLE_REALLOC, 0, false),
    MI_TWINS("recalloc", "pns", ROLE_REALLOC, 0, false),
    MI_TWINS("realloc_aligned", "psa", ROLE_REALLOC, 0, false),
    MI_TWINS("realloc_aligned_at", "psa", ROLE_REALLOC, 0, false),
    MI_TWINS("rezalloc_aligned", "psa", ROLE_REALLOC, 0, false),
    MI_TWINS("rezalloc_aligned_at", "psa", ROLE_REALLOC, 0, false),
    MI_TWINS("recalloc_aligned", "pnsa", ROLE_REALLOC, 0, false),
    MI_TWINS("recalloc_aligned_at", "pnsa", ROLE_REALLOC, 0, false),
    {0},
};

/* Other systems' names, which it takes along with malloc. */
static const struct entry_point override_entry_points[] = {
    {"cfree", "p", ROLE_FREE, 0, false},
    {"vfree", "p", ROLE_FREE, 0, false},
    {"reallocf", "ps", ROLE_REALLOC, FAILURE_FREES, false},
    {"_aligned_malloc", "sa", ROLE_ALLOC, 0, false},
    {"__libc_memalign", "as", ROLE_ALLOC, 0, false},
    {"__libc_valloc", "s", ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"__libc_pvalloc", "s", ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"__posix_memalign", "pas", ROLE_ALLOC_OUT, 0, false},
    {0},
};

static const struct entry_point slow_paths[] = {
    SLOW_PATH("mi_malloc_generic"),
    SLOW_PATH("mi_free_generic"),
    {0},
};

static const struct allocator_variant variants[] = {
    {"", "mi_malloc", MARKER_IS_MALLOC, {C_LISTS, cxx_entry_points, override_entry_points}},
    {"", "mi_free", MARKER_ANY, {own_entry_points}},
    {0},
};

/* Secure and debugging builds end each block with padding, which takes more code to decode. */
static bool version_3_reads(const struct examined_file *file, const struct decoded_function *usable,
                            const int32_t *needed, const int32_t *allowed)
{
    return function_uses_all(usable, needed) && function_uses_only(file->object, usable, allowed) &&
           !rodata_holds(file->object, TEXTS("buffer overflow in heap block"));
}

#define PAGE_MAP_WALK \
    MIMALLOC_3_MAP_SHIFT, MIMALLOC_SLICE_SHIFT, MIMALLOC_3_SUBMAP_MASK, MIMALLOC_3_BLOCK_SIZE
#define ALIGNED_MAP_WALK \
    -(int32_t)MIMALLOC_3_6_REGION, 9, 0x7ff80, MIMALLOC_3_6_BLOCK_SIZE, MIMALLOC_3_FIRST_BLOCK
#define HAS_ALIGNED_BLOCKS 2 /* a flag of the page */

static struct build_sizing recognise(const struct examined_file *file)
{
    const struct decoded_function *version = examined_function(file, "", "mi_version");
    const struct decoded_function *usable = examined_function(file, "", "mi_usable_size");

    /* Secure and debugging builds of this one have larger descriptors. */
    if (function_uses(version, 209) &&
        function_uses_all(usable, CONSTANTS(-(int32_t)MIMALLOC_SEGMENT, MIMALLOC_DESCRIPTORS,
                                            MIMALLOC_DESCRIPTORS + MIMALLOC_SLICE_BACK,
                                            MIMALLOC_PAGE_BLOCK_SIZE)))
        return (struct build_sizing){SIZE_MIMALLOC, 0};
    if (function_uses(version, 30600) &&
        version_3_reads(file, usable, CONSTANTS(ALIGNED_MAP_WALK), CONSTANTS(ALIGNED_MAP_WALK, -1)))
        return (struct build_sizing){SIZE_MIMALLOC_3_6, 0};

    /* The number has had three formats, of which 3010 is 3.0.10. */
    bool by_address =
        function_uses_any(version, CONSTANTS(301, 302, 303, 306, 308, 309, 3010, 3011, 3012, 314,
                                             315, 316, 3206, 3207, 3208, 30300, 30301, 30302));
    bool by_words = function_uses_any(version, CONSTANTS(30400, 30401, 30403));
    uint64_t map = function_only_variable(file->object, usable);
    if ((by_address || by_words) && map &&
        version_3_reads(file, usable, CONSTANTS(PAGE_MAP_WALK),
                        CONSTANTS(PAGE_MAP_WALK, MIMALLOC_3_FIRST_BLOCK, HAS_ALIGNED_BLOCKS)))
        return (struct build_sizing){by_words ? SIZE_MIMALLOC_3_4 : SIZE_MIMALLOC_3, map};
    return UNRECOGNISED_BUILD;
}

const struct allocator mimalloc_allocator = {
    .name = "mimalloc",
    .variants = variants,
    .recognise = recognise,
    .examined_functions = TEXTS("mi_version", "mi_usable_size"),
    .walker = &mimalloc_walker,
    .stores_no_size = true,
    .symbol_prefixes = TEXTS("mi_"),
    .slow_paths = slow_paths,
    .cloned_prefixes = TEXTS("mi_"),
    .libraries = TEXTS("libmimalloc"),
    .library_functions = TEXTS("*"),
    .linked_functions = TEXTS("mi_*"),
    .harmless_functions = TEXTS("mi_register_*", "mi_heap_new*", "mi_*heap_delete", "mi_subproc_*",
                                "mi_*profiler_*", "mi_*dupenv_s"),
};
