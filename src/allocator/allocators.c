#include "allocator/allocators.h"

#include "binary/arch/calling_convention.h"

#include <string.h>

/* The nothrow forms count too: they run the new-handler, and may be built on the others. */
#define THROWS PROBE_MAY_THROW

#define IN_WORDS QUIRK(QUIRK_SIZE_IN_WORDS)
#define FAILURE_FREES QUIRK(QUIRK_FAILURE_FREES)

// clang-format off
/* A function of mimalloc, and its twins that take a heap or a thread's part of one first. In
 * version 3.2, a heap became something that threads share, and the arguments stayed as they were. */
#define MI_TWINS(name, arguments, role, flags, hot)                 \
    {"mi_" name, arguments, FAMILY_MIMALLOC, role, flags, hot},      \
    {"mi_heap_" name, "-" arguments, FAMILY_MIMALLOC, role, flags, hot}, \
    {"mi_theap_" name, "-" arguments, FAMILY_MIMALLOC, role, flags, hot}

/* Each form of `operator new` and `operator new[]` with a hint of how often the block is used. */
#define HINTED_NEW(start, hint)                                                               \
    {start hint, "s", FAMILY_GOOGLE, ROLE_ALLOC, THROWS, false},                              \
    {start "RKSt9nothrow_t" hint, "s", FAMILY_GOOGLE, ROLE_ALLOC, THROWS, false},             \
    {start "St11align_val_t" hint, "sa", FAMILY_GOOGLE, ROLE_ALLOC, THROWS, false},           \
    {start "St11align_val_tRKSt9nothrow_t" hint, "sa", FAMILY_GOOGLE, ROLE_ALLOC, THROWS, false}

/* These return the block in the usual register, and its size in a second. */
#define SIZE_RETURNING_NEW(start, end)                                        \
    {start end, "s", FAMILY_GOOGLE, ROLE_ALLOC, THROWS, false},               \
    {start "_hot_cold" end, "s", FAMILY_GOOGLE, ROLE_ALLOC, THROWS, false},   \
    {start "_aligned" end, "sa", FAMILY_GOOGLE, ROLE_ALLOC, THROWS, false},   \
    {start "_aligned_hot_cold" end, "sa", FAMILY_GOOGLE, ROLE_ALLOC, THROWS, false}
// clang-format on

const struct entry_point entry_points[] = {
    {"malloc", "s", FAMILY_C, ROLE_ALLOC, 0, true},
    {"free", "p", FAMILY_C, ROLE_FREE, 0, true},
    {"calloc", "ns", FAMILY_C, ROLE_ALLOC, 0, false},
    {"realloc", "ps", FAMILY_C, ROLE_REALLOC, PROBE_ZERO_FREES, false},
    {"posix_memalign", "pas", FAMILY_C, ROLE_ALLOC_OUT, 0, false},
    {"aligned_alloc", "as", FAMILY_C, ROLE_ALLOC, 0, false},
    {"memalign", "as", FAMILY_C, ROLE_ALLOC, 0, false},
    {"valloc", "s", FAMILY_C, ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"pvalloc", "s", FAMILY_C, ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},

    {"reallocarray", "pns", FAMILY_C_EXTRA, ROLE_REALLOC, PROBE_ZERO_FREES, false},
    {"free_sized", "p", FAMILY_C_EXTRA, ROLE_FREE, 0, false},
    {"free_aligned_sized", "p", FAMILY_C_EXTRA, ROLE_FREE, 0, false},

    {"mallocx", "sa", FAMILY_MALLOCX, ROLE_ALLOC, PROBE_ALIGN_IN_FLAGS, false},
    {"rallocx", "psa", FAMILY_MALLOCX, ROLE_REALLOC, PROBE_ALIGN_IN_FLAGS, false},
    {"xallocx", "ps", FAMILY_MALLOCX, ROLE_RESIZE, 0, false},
    {"dallocx", "p", FAMILY_MALLOCX, ROLE_FREE, 0, false},
    {"sdallocx", "p", FAMILY_MALLOCX, ROLE_FREE, 0, false},
    /* conda-forge builds it under this name. */
    {"__aligned_alloc", "as", FAMILY_MALLOCX, ROLE_ALLOC, 0, false},
    /* Redis adds these to the jemalloc that it bundles. */
    {"malloc_with_usize", "s", FAMILY_MALLOCX, ROLE_ALLOC, 0, true},
    {"calloc_with_usize", "ns", FAMILY_MALLOCX, ROLE_ALLOC, 0, false},
    {"realloc_with_usize", "ps", FAMILY_MALLOCX, ROLE_REALLOC, PROBE_ZERO_FREES, false},
    {"free_with_usize", "p", FAMILY_MALLOCX, ROLE_FREE, 0, true},

    {"mmap", "-s", FAMILY_GROWTH, ROLE_MAP, PROBE_GROWTH, false},
    {"sbrk", "s", FAMILY_GROWTH, ROLE_BREAK, PROBE_GROWTH, false},

    {"_Znwm", "s", FAMILY_CXX, ROLE_ALLOC, THROWS, true},
    {"_Znam", "s", FAMILY_CXX, ROLE_ALLOC, THROWS, true},
    {"_ZnwmRKSt9nothrow_t", "s", FAMILY_CXX, ROLE_ALLOC, THROWS, false},
    {"_ZnamRKSt9nothrow_t", "s", FAMILY_CXX, ROLE_ALLOC, THROWS, false},
    {"_ZnwmSt11align_val_t", "sa", FAMILY_CXX, ROLE_ALLOC, THROWS, false},
    {"_ZnamSt11align_val_t", "sa", FAMILY_CXX, ROLE_ALLOC, THROWS, false},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", "sa", FAMILY_CXX, ROLE_ALLOC, THROWS, false},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", "sa", FAMILY_CXX, ROLE_ALLOC, THROWS, false},
    {"_ZdlPv", "p", FAMILY_CXX, ROLE_FREE, 0, true},
    {"_ZdaPv", "p", FAMILY_CXX, ROLE_FREE, 0, true},
    {"_ZdlPvm", "p", FAMILY_CXX, ROLE_FREE, 0, true},
    {"_ZdaPvm", "p", FAMILY_CXX, ROLE_FREE, 0, true},
    {"_ZdlPvRKSt9nothrow_t", "p", FAMILY_CXX, ROLE_FREE, 0, false},
    {"_ZdaPvRKSt9nothrow_t", "p", FAMILY_CXX, ROLE_FREE, 0, false},
    {"_ZdlPvSt11align_val_t", "p", FAMILY_CXX, ROLE_FREE, 0, false},
    {"_ZdaPvSt11align_val_t", "p", FAMILY_CXX, ROLE_FREE, 0, false},
    {"_ZdlPvmSt11align_val_t", "p", FAMILY_CXX, ROLE_FREE, 0, false},
    {"_ZdaPvmSt11align_val_t", "p", FAMILY_CXX, ROLE_FREE, 0, false},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", "p", FAMILY_CXX, ROLE_FREE, 0, false},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", "p", FAMILY_CXX, ROLE_FREE, 0, false},

    /* tcmalloc's other functions are aliases of the standard ones. So are the last two, except in
     * its debugging library. */
    {"tc_malloc_skip_new_handler", "s", FAMILY_TCMALLOC, ROLE_ALLOC, 0, false},
    {"tc_cfree", "p", FAMILY_TCMALLOC, ROLE_FREE, 0, false},
    {"tc_free_sized", "p", FAMILY_TCMALLOC, ROLE_FREE, 0, false},

    SIZE_RETURNING_NEW("__size_returning_new", ""),
    SIZE_RETURNING_NEW("tcmalloc_size_returning_operator_new", ""),
    SIZE_RETURNING_NEW("tcmalloc_size_returning_operator_new", "_nothrow"),
    HINTED_NEW("_Znwm", "12__hot_cold_t"),
    HINTED_NEW("_Znam", "12__hot_cold_t"),
    HINTED_NEW("_Znwm", "N8tcmalloc10hot_cold_tE"),
    HINTED_NEW("_Znam", "N8tcmalloc10hot_cold_tE"),
    {"alloc_at_least", "s", FAMILY_GOOGLE, ROLE_ALLOC, 0, false},
    {"aligned_alloc_at_least", "as", FAMILY_GOOGLE, ROLE_ALLOC, 0, false},

    {"mi_free", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, true},
    {"mi_free_size", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_free_aligned", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_free_size_aligned", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_free_small", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_free_small_nonnull", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_free_small_local", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_free_small_local_nonnull", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_ufree", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_cfree", "p", FAMILY_MIMALLOC, ROLE_FREE, 0, false},
    {"mi_posix_memalign", "pas", FAMILY_MIMALLOC, ROLE_ALLOC_OUT, 0, false},
    {"mi_memalign", "as", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_aligned_alloc", "as", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_valloc", "s", FAMILY_MIMALLOC, ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"mi_pvalloc", "s", FAMILY_MIMALLOC, ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"mi_reallocarray", "pns", FAMILY_MIMALLOC, ROLE_REALLOC, 0, false},
    {"mi_umalloc", "s", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_theap_umalloc", "-s", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_uzalloc", "s", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_umalloc_small", "s", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_uzalloc_small", "s", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_ucalloc", "ns", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_umalloc_aligned", "sa", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_uzalloc_aligned", "sa", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_urealloc", "ps", FAMILY_MIMALLOC, ROLE_REALLOC, 0, false},
    {"mi_aligned_recalloc", "pnsa", FAMILY_MIMALLOC, ROLE_REALLOC, 0, false},
    {"mi_aligned_offset_recalloc", "pnsa", FAMILY_MIMALLOC, ROLE_REALLOC, 0, false},
    {"mi_wcsdup", "", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_mbsdup", "", FAMILY_MIMALLOC, ROLE_ALLOC, 0, false},
    {"mi_heap_destroy", "", FAMILY_MIMALLOC, ROLE_FREE, QUIRK(QUIRK_DESTROYS_HEAP), false},
    {"mi_subproc_destroy", "", FAMILY_MIMALLOC, ROLE_FREE, QUIRK(QUIRK_DESTROYS_HEAP), false},
    {"mi_new", "s", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, true},
    {"mi_new_nothrow", "s", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_new_n", "ns", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_new_aligned", "sa", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_new_aligned_nothrow", "sa", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_heap_alloc_new", "-s", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_heap_alloc_new_n", "-ns", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_heap_try_new", "-s", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_theap_alloc_new", "-s", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_theap_alloc_new_n", "-ns", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_theap_alloc_new_nothrow", "-s", FAMILY_MIMALLOC, ROLE_ALLOC, THROWS, false},
    {"mi_new_realloc", "ps", FAMILY_MIMALLOC, ROLE_REALLOC, THROWS, false},
    {"mi_new_reallocn", "pns", FAMILY_MIMALLOC, ROLE_REALLOC, THROWS, false},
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

    {"cfree", "p", FAMILY_MIMALLOC_AS_MALLOC, ROLE_FREE, 0, false},
    {"vfree", "p", FAMILY_MIMALLOC_AS_MALLOC, ROLE_FREE, 0, false},
    {"reallocf", "ps", FAMILY_MIMALLOC_AS_MALLOC, ROLE_REALLOC, FAILURE_FREES, false},
    {"_aligned_malloc", "sa", FAMILY_MIMALLOC_AS_MALLOC, ROLE_ALLOC, 0, false},
    {"__libc_memalign", "as", FAMILY_MIMALLOC_AS_MALLOC, ROLE_ALLOC, 0, false},
    {"__libc_valloc", "s", FAMILY_MIMALLOC_AS_MALLOC, ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"__libc_pvalloc", "s", FAMILY_MIMALLOC_AS_MALLOC, ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"__posix_memalign", "pas", FAMILY_MIMALLOC_AS_MALLOC, ROLE_ALLOC_OUT, 0, false},
};
const size_t entry_point_count = COUNT_OF(entry_points);

#define STANDARD (FAMILY_C | FAMILY_C_EXTRA | FAMILY_CXX)
#define EXTENDED (STANDARD | FAMILY_MALLOCX | FAMILY_GOOGLE)
#define PREFIXED_JEMALLOC (FAMILY_C | FAMILY_C_EXTRA | FAMILY_MALLOCX)

const struct allocator allocators[] = {
    {"jemalloc", "", "mallctl", MARKER_ANY, STANDARD | FAMILY_MALLOCX, SIZE_REQUESTED},
    {"jemalloc", "je_", "malloc", MARKER_ANY, PREFIXED_JEMALLOC, SIZE_REQUESTED},
    {"jemalloc", "_rjem_", "malloc", MARKER_ANY, PREFIXED_JEMALLOC, SIZE_REQUESTED},
    /* Its operators take no prefix. The marker is their slow path, which 5.3.1 renamed. */
    {"jemalloc", "", "_Z13fallback_implILb0EEPvm", MARKER_ANY, FAMILY_CXX, SIZE_REQUESTED},
    {"jemalloc", "", "_Z15fallbackNewImplILb0EEPvm", MARKER_ANY, FAMILY_CXX, SIZE_REQUESTED},
    {"tcmalloc", "", "tc_malloc", MARKER_IS_MALLOC, STANDARD | FAMILY_TCMALLOC, SIZE_REQUESTED},
    {"tcmalloc", "tc_", "malloc", MARKER_ANY, FAMILY_C, SIZE_REQUESTED},
    /* Google's, whose classes depend on its configuration and on experiments. */
    {"tcmalloc", "", "TCMallocInternalMalloc", MARKER_IS_MALLOC, EXTENDED, SIZE_REQUESTED},
    {"mimalloc", "", "mi_malloc", MARKER_IS_MALLOC, STANDARD | FAMILY_MIMALLOC_AS_MALLOC,
     SIZE_REQUESTED},
    {"mimalloc", "", "mi_free", MARKER_ANY, FAMILY_MIMALLOC, SIZE_REQUESTED},
    /* Not __libc_malloc, which replacements define as well. */
    {"glibc", "", "__libc_mallinfo", MARKER_ANY, FAMILY_C | FAMILY_GROWTH, SIZE_REQUESTED},
    /* Linked statically, from 1.2.1 on; and as a shared library. */
    {"musl", "", "__malloc_alloc_meta", MARKER_ANY, FAMILY_C, SIZE_MUSL},
    {"musl", "", "__dls3", MARKER_ANY, FAMILY_C, SIZE_REQUESTED},
    {UNKNOWN_ALLOCATOR, "", "malloc", MARKER_GLOBAL, EXTENDED, SIZE_REQUESTED},
};
const size_t allocator_count = COUNT_OF(allocators);

const char *const failure_handlers[] = {"_ZN8tcmalloc13cpp_throw_oomEm",
                                        "_ZN8tcmalloc15cpp_nothrow_oomEm"};
const size_t failure_handler_count = COUNT_OF(failure_handlers);

bool entry_point_is_named(const char *symbol)
{
    size_t length = strcspn(symbol, ".");

    for (size_t i = 0; i < entry_point_count; i++)
        if (!strncmp(symbol, entry_points[i].name, length) && !entry_points[i].name[length])
            return true;
    return false;
}

static uint8_t register_of(const struct entry_point *entry, char letter)
{
    for (unsigned i = 0; entry->arguments[i]; i++)
        if (entry->arguments[i] == letter)
            return argument_register(i);
    return NO_ARGUMENT;
}

struct probe_cookie entry_point_cookie(const struct entry_point *entry, enum size_rule size_rule)
{
    return (struct probe_cookie){
        .role = entry->role,
        .size_rule = size_rule,
        .flags = (uint8_t)entry->flags,
        .quirk = (uint8_t)(entry->flags >> QUIRK_SHIFT),
        .size = register_of(entry, 's'),
        .count = register_of(entry, 'n'),
        .align = register_of(entry, 'a'),
        .pointer = register_of(entry, 'p'),
    };
}
