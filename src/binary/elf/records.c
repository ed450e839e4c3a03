#include "binary/elf/records.h"

#include <stdlib.h>
#include <sys/param.h>

#define RECORDS_PER_PIECE 2048

struct records records_open(const struct object *file, const GElf_Shdr *section, size_t size)
{
    return (struct records){.file = file,
                            .offset = section->sh_offset,
                            .size = size,
                            .count = section->sh_size / size,
                            .piece = memory_resize(NULL, RECORDS_PER_PIECE, size)};
}

void records_close(struct records *records)
{
    free(records->piece);
}

const void *records_next(struct records *records)
{
    size_t left = records->count - records->done, within = records->done % RECORDS_PER_PIECE;

    if (!left)
        return NULL;
    if (!within && !object_read(records->file, records->offset + records->done * records->size,
                                records->piece, MIN(left, RECORDS_PER_PIECE) * records->size))
        return NULL;
    records->done++;
    return records->piece + within * records->size;
}
