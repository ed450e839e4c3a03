#include "allocator/entry_points.h"

#include "binary/arch/calling_convention.h"

const struct entry_point c_entry_points[] = {
    {"malloc", "s", ROLE_ALLOC, 0, true},
    {"free", "p", ROLE_FREE, 0, true},
    {"calloc", "ns", ROLE_ALLOC, 0, false},
    {"realloc", "ps", ROLE_REALLOC, PROBE_ZERO_FREES, false},
    {"posix_memalign", "pas", ROLE_ALLOC_OUT, 0, false},
    {"aligned_alloc", "as", ROLE_ALLOC, 0, false},
    {"memalign", "as", ROLE_ALLOC, 0, false},
    {"valloc", "s", ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {"pvalloc", "s", ROLE_ALLOC, PROBE_PAGE_ALIGNED, false},
    {0},
};

const struct entry_point c_extra_entry_points[] = {
    {"reallocarray", "pns", ROLE_REALLOC, PROBE_ZERO_FREES, false},
    {"free_sized", "p", ROLE_FREE, 0, false},
    {"free_aligned_sized", "p", ROLE_FREE, 0, false},
    {0},
};

const struct entry_point cxx_entry_points[] = {
    {"_Znwm", "s", ROLE_ALLOC, THROWS, true},
    {"_Znam", "s", ROLE_ALLOC, THROWS, true},
    {"_ZnwmRKSt9nothrow_t", "s", ROLE_ALLOC, THROWS, false},
    {"_ZnamRKSt9nothrow_t", "s", ROLE_ALLOC, THROWS, false},
    {"_ZnwmSt11align_val_t", "sa", ROLE_ALLOC, THROWS, false},
    {"_ZnamSt11align_val_t", "sa", ROLE_ALLOC, THROWS, false},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", "sa", ROLE_ALLOC, THROWS, false},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", "sa", ROLE_ALLOC, THROWS, false},
    {"_ZdlPv", "p", ROLE_FREE, 0, true},
    {"_ZdaPv", "p", ROLE_FREE, 0, true},
    {"_ZdlPvm", "p", ROLE_FREE, 0, true},
    {"_ZdaPvm", "p", ROLE_FREE, 0, true},
    {"_ZdlPvRKSt9nothrow_t", "p", ROLE_FREE, 0, false},
    {"_ZdaPvRKSt9nothrow_t", "p", ROLE_FREE, 0, false},
    {"_ZdlPvSt11align_val_t", "p", ROLE_FREE, 0, false},
    {"_ZdaPvSt11align_val_t", "p", ROLE_FREE, 0, false},
    {"_ZdlPvmSt11align_val_t", "p", ROLE_FREE, 0, false},
    {"_ZdaPvmSt11align_val_t", "p", ROLE_FREE, 0, false},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", "p", ROLE_FREE, 0, false},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", "p", ROLE_FREE, 0, false},
    {0},
};

const struct entry_point mallocx_entry_points[] = {
    {"mallocx", "sa", ROLE_ALLOC, PROBE_ALIGN_IN_FLAGS, false},
    {"rallocx", "psa", ROLE_REALLOC, PROBE_ALIGN_IN_FLAGS, false},
    {"xallocx", "ps", ROLE_RESIZE, 0, false},
    {"dallocx", "p", ROLE_FREE, 0, false},
    {"sdallocx", "p", ROLE_FREE, 0, false},
    /* conda-forge builds it under this name. */
    {"__aligned_alloc", "as", ROLE_ALLOC, 0, false},
    /* Redis adds these to the jemalloc that it bundles. */
    {"malloc_with_usize", "s", ROLE_ALLOC, 0, true},
    {"calloc_with_usize", "ns", ROLE_ALLOC, 0, false},
    {"realloc_with_usize", "ps", ROLE_REALLOC, PROBE_ZERO_FREES, false},
    {"free_with_usize", "p", ROLE_FREE, 0, true},
    {0},
};

// clang-format off
/* Each form of `operator new` and `operator new[]` with a hint of how often the block is used. */
#define HINTED_NEW(start, hint)                                      \
    {start hint, "s", ROLE_ALLOC, THROWS, false},                    \
    {start "RKSt9nothrow_t" hint, "s", ROLE_ALLOC, THROWS, false},   \
    {start "St11align_val_t" hint, "sa", ROLE_ALLOC, THROWS, false}, \
    {start "St11align_val_tRKSt9nothrow_t" hint, "sa", ROLE_ALLOC, THROWS, false}

/* These return the block in the usual register, and its size in a second. */
#define SIZE_RETURNING_NEW(start, end)                       \
    {start end, "s", ROLE_ALLOC, THROWS, false},             \
    {start "_hot_cold" end, "s", ROLE_ALLOC, THROWS, false}, \
    {start "_aligned" end, "sa", ROLE_ALLOC, THROWS, false}, \
    {start "_aligned_hot_cold" end, "sa", ROLE_ALLOC, THROWS, false}
// clang-format on

const struct entry_point google_entry_points[] = {
    SIZE_RETURNING_NEW("__size_returning_new", ""),
    SIZE_RETURNING_NEW("tcmalloc_size_returning_operator_new", ""),
    SIZE_RETURNING_NEW("tcmalloc_size_returning_operator_new", "_nothrow"),
    HINTED_NEW("_Znwm", "12__hot_cold_t"),
    HINTED_NEW("_Znam", "12__hot_cold_t"),
    HINTED_NEW("_Znwm", "N8tcmalloc10hot_cold_tE"),
    HINTED_NEW("_Znam", "N8tcmalloc10hot_cold_tE"),
    {"alloc_at_least", "s", ROLE_ALLOC, 0, false},
    {"aligned_alloc_at_least", "as", ROLE_ALLOC, 0, false},
    {0},
};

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
