#include "binary/unwind/musl.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

/* musl is a tenth of this. A file with more is left to its frame pointers. */
#define MAX_UNCOVERED_BYTES (4U << 20)

struct gaps {
    ARRAY(struct code_range) list;
    uint64_t bytes;
};

/* Its loader and its programs all begin by clearing bp, passing sp and _DYNAMIC on, and aligning
 * the stack. That survives stripping. */
static bool starts_like_musl(const struct object *object, uint64_t entry)
{
    static const uint8_t clear_and_pass[] = {0x31, 0xed, 0x48, 0x89, 0xe7, 0x48, 0x8d, 0x35};
    static const uint8_t align_and_call[] = {0x48, 0x83, 0xe4, 0xf0, 0xe8};
    uint8_t bytes[18];

    if (object_read_code(object, entry, bytes, sizeof(bytes)) != sizeof(bytes))
        return false;

    const uint8_t *at = bytes + (bytes[0] == 0x48); /* rbp or ebp, by version */
    return memcmp(at, clear_and_pass, sizeof(clear_and_pass)) == 0 &&
           memcmp(at + sizeof(clear_and_pass) + 4, align_and_call, sizeof(align_and_call)) == 0;
}

static void add_gap(struct gaps *gaps, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    *array_add(&gaps->list) = (struct code_range){start, end};
    gaps->bytes += end - start;
}

/* By section, since the bytes between sections are not instructions. */
static struct gaps find_gaps(const struct object *object, const struct eh_frame *frames)
{
    const struct fde *fdes = frames->fdes.items;
    struct gaps gaps = {0};
    Elf *elf = object_elf(object);
    uint64_t at = 0;
    size_t next = 0;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            header.sh_addr < at || header.sh_size > UINT64_MAX - header.sh_addr)
            continue;

        uint64_t end = header.sh_addr + header.sh_size;
        for (at = header.sh_addr; next < frames->fdes.count && fdes[next].start < end; next++) {
            add_gap(&gaps, at, fdes[next].start);
            if (fdes[next].start + fdes[next].size > at)
                at = fdes[next].start + fdes[next].size;
        }
        add_gap(&gaps, at, end);
        at = at > end ? at : end;
    }
    elf_end(elf);
    return gaps;
}

void musl_derive_rows(const struct object *object, const struct eh_frame *frames,
                      struct derived_rows *out)
{
    Elf64_Ehdr header;

    if (!object_read(object, 0, &header, sizeof(header)) ||
        !starts_like_musl(object, header.e_entry))
        return;

    struct gaps gaps = find_gaps(object, frames);
    struct steps steps = {0};
    if (gaps.bytes > MAX_UNCOVERED_BYTES)
        gaps.list.count = 0;
    array_each (gap, &gaps.list) {
        size_t size = gap->end - gap->start;
        uint8_t *bytes = memory_new(size, 1);

        if (object_read_code(object, gap->start, bytes, size) == size)
            steps_decode(bytes, size, gap->start, &steps);
        free(bytes);
    }
    derive_rows(&steps, header.e_entry, out);
    array_free(&steps.list);
    array_free(&gaps.list);
}
