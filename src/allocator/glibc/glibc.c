/* glibc's malloc. It is recognised by its code alone, since a static one names no version. */
#include "allocator/allocator.h"
#include "allocator/glibc/layout.h"
#include "allocator/glibc/walker.h"
#include "binary/code/constants.h"

#define TOP_PAD (128U << 10) /* the default of M_TOP_PAD */
/* The next block of a free list is seldom farther away, and a stray value seldom nearer. */
#define LINK_REACH (1ULL << 28)

/* It gets its memory through these. They are planned apart from the rest. */
static const struct entry_point growth_entry_points[] = {
    {"mmap", "-s", ROLE_MAP, PROBE_GROWTH, false},
    {"sbrk", "s", ROLE_BREAK, PROBE_GROWTH, false},
    {0},
};

/* It reads the word before the block, masks its three flags, and tests two of them. The two layouts
 * of mapped chunks are told apart by each chunk itself. */
static struct build_sizing recognise(const struct examined_file *file)
{
    return function_uses_all(examined_function(file, "", "malloc_usable_size"), CONSTANTS(-8, 2, 1))
               ? (struct build_sizing){SIZE_GLIBC, 0}
               : UNRECOGNISED_BUILD;
}

/* A chunk that has been merged or binned no longer has its size, or is marked in its neighbour. */
static bool headers_show_free(uint64_t address, uint64_t usable, uint64_t header,
                              uint64_t next_header)
{
    uint64_t stated = size_glibc(header, address);

    /* A block that is known only by its mapping is taken to fill it. From glibc 2.43 on, it leaves
     * the last word unused. */
    if (header & GLIBC_OWN_MAPPING)
        return !stated || (stated != usable && stated + 8 != usable);
    return stated != usable || (next_header && !(next_header & PREVIOUS_IN_USE));
}

/* The thread cache and the fast bins leave the headers alone. They write a link into the first
 * word, mixed with the block's own page number. */
static bool is_free_link(uint64_t address, uint64_t word)
{
    uint64_t next = link_protect(address, word);

    return !next || (next % 16 == 0 && next - address + LINK_REACH < 2 * LINK_REACH);
}

const struct allocator glibc_allocator = {
    .name = "glibc",
    /* Not __libc_malloc, which replacements define as well. */
    .variants =
        VARIANTS({"", "__libc_mallinfo", MARKER_ANY, {c_entry_points, growth_entry_points}}),
    .recognise = recognise,
    .examined_functions = TEXTS("malloc_usable_size"),
    .walker = &glibc_walker,
    .headers = &(const struct block_headers){SIZE_GLIBC, headers_show_free, is_free_link},
    .growth = {GLIBC_CHUNK_HEADER, SIZE_GLIBC, TOP_PAD},
    .libraries = TEXTS("libc.so"),
    .library_functions = TEXTS(C_PATTERNS),
};
