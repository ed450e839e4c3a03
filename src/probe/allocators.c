#include "allocators.h"

#include "instruction.h"

/* A return probe replaces the return address, which ends any exception that has to cross it. The
 * nothrow forms count too: they run the program's new-handler, and may be built on the others. */
#define THROWS (PROBE_BY_SITES | PROBE_MAY_THROW)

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
};
const size_t entry_point_count = COUNT_OF(entry_points);

#define STANDARD (FAMILY_C | FAMILY_C_EXTRA | FAMILY_CXX)

const struct allocator allocators[] = {
    {"jemalloc", "", "mallctl", false, STANDARD | FAMILY_MALLOCX, SIZE_JEMALLOC},
    /* Not __libc_malloc, which replacements define as well. */
    {"glibc", "", "__libc_mallinfo", false, FAMILY_C | FAMILY_GROWTH, SIZE_GLIBC},
    {"unknown", "", "malloc", true, STANDARD, SIZE_REQUESTED},
};
const size_t allocator_count = COUNT_OF(allocators);

static uint8_t register_of(const struct entry_point *entry, char letter)
{
    for (unsigned i = 0; entry->arguments[i]; i++)
        if (entry->arguments[i] == letter)
            return argument_register(i);
    return NO_ARGUMENT;
}

struct probe_cookie entry_point_cookie(const struct entry_point *entry,
                                       const struct allocator *allocator)
{
    return (struct probe_cookie){
        .role = entry->role,
        .size_rule = allocator->size_rule,
        .flags = entry->flags,
        .size = register_of(entry, 's'),
        .count = register_of(entry, 'n'),
        .align = register_of(entry, 'a'),
        .pointer = register_of(entry, 'p'),
    };
}
