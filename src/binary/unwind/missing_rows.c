#include "binary/unwind/missing_rows.h"

#include "binary/arch/derived_frame.h"

#include <stdlib.h>
#include <string.h>

/* musl is a tenth of this. A file with more is left to its frame pointers. */
#define MAX_UNCOVERED_BYTES (4U << 20)

struct gaps {
    ARRAY(struct code_range) list;
    uint64_t bytes;
};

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

static bool starts_as_musl(const struct object *object, uint64_t entry)
{
    uint8_t bytes[MUSL_ENTRY_BYTES] = {0};

    return object_read_code(object, entry, bytes, sizeof(bytes)) && is_musl_entry(bytes);
}

void derive_missing_rows(const struct object *object, const struct eh_frame *frames,
                         struct derived_rows *out)
{
    bool is_bare_vdso = !frames->fdes.count && strcmp(object_name(object), "[vdso]") == 0;
    Elf64_Ehdr header;

    if (!object_read(object, 0, &header, sizeof(header)) ||
        !(is_bare_vdso || starts_as_musl(object, header.e_entry)))
        return;

    struct gaps gaps = find_gaps(object, frames);
    struct decoder *decoder = decoder_open();
    instruction_list code = {0};
    if (!decoder || gaps.bytes > MAX_UNCOVERED_BYTES)
        gaps.list.count = 0;
    array_each (gap, &gaps.list) {
        size_t size = gap->end - gap->start;
        uint8_t *bytes = memory_new(size, 1);

        if (object_read_code(object, gap->start, bytes, size) == size)
            decoder_decode_all(decoder, bytes, size, gap->start, &code);
        free(bytes);
    }
    decoder_close(decoder);
    derive_rows(&code, header.e_entry, out);
    array_free(&code);
    array_free(&gaps.list);
}
