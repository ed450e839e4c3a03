#include "binary/code/taken_addresses.h"

#include "binary/code/far_branches.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PIECE_BYTES (256U << 10)
/* The pieces overlap, since an address can take two instructions that lie apart. */
#define OVERLAP_BYTES (16U << 10)

static bool is_formed_in(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t start,
                         uint64_t address)
{
    instruction_list code = {0};
    bool found = false;

    decoder_decode_all(decoder, bytes, size, start, &code);
    array_each (instruction, &code)
        found |= instruction->takes_target && instruction->target == address;
    array_free(&code);
    return found;
}

/* Dynamic symbols and relocations are loaded too, and have the address as a word. */
static bool is_in_segment(const struct object *object, struct decoder *decoder,
                          const Elf64_Phdr *segment, uint64_t address)
{
    if (segment->p_filesz > MAX_SCANNED_BYTES || !object_affords(object, segment->p_filesz))
        return true;

    uint8_t *bytes = memory_new(PIECE_BYTES + OVERLAP_BYTES, 1);
    bool found = false;
    for (uint64_t done = 0; !found && done < segment->p_filesz; done += PIECE_BYTES) {
        size_t size = MIN(PIECE_BYTES + OVERLAP_BYTES, segment->p_filesz - done);

        found = !object_read(object, segment->p_offset + done, bytes, size) ||
                memmem(bytes, size, &address, sizeof(address)) ||
                (segment->p_flags & PF_X &&
                 is_formed_in(decoder, bytes, size, segment->p_vaddr + done, address));
    }
    free(bytes);
    return found;
}

bool address_may_be_taken(const struct object *object, struct decoder *decoder, uint64_t address)
{
    size_t count;
    const Elf64_Phdr *segments = object_segments(object, &count);

    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && is_in_segment(object, decoder, &segments[i], address))
            return true;
    return false;
}
