/* A private, checked copy of an object's .eh_frame, in a form that libdw reads quickly. */
#pragma once

#include "binary/elf/object.h"

struct fde {
    uint64_t start;
    uint32_t size;
    uint32_t offset : 31; /* in .eh_frame */
    uint32_t safe : 1;    /* libdw can run its instructions in bounded time and memory */
};

struct eh_frame {
    ARRAY(struct fde) fdes; /* sorted, and none overlaps another */
    unsigned char *copy;
    Elf *elf; /* over `copy`: the .eh_frame, and a search table of the safe FDEs */
};

/* Leaves no FDEs when the object has no usable .eh_frame. */
void eh_frame_read(const struct object *object, struct eh_frame *out);
void eh_frame_free(struct eh_frame *frames);
