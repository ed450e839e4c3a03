/* Reads a section of fixed-size records a piece at a time. libelf would keep the whole of it. */
#pragma once

#include "binary/elf/object.h"

/* All zeroes is an empty section. */
struct records {
    const struct object *file;
    uint64_t offset;
    size_t size; /* of each */
    size_t count;
    size_t done;
    char *piece;
};

struct records records_open(const struct object *file, const GElf_Shdr *section, size_t size);
void records_close(struct records *records);
/* Gives NULL at the end, or if the file cannot be read. The record holds until the next call. */
const void *records_next(struct records *records);
