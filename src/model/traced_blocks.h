/* What a trace tells a scan. */
#pragma once

#include "base/base.h"

/* A block whose allocation the probes saw. */
struct traced_block {
    uint64_t address;
    uint64_t size; /* actual; a block of another size at that address is another block. 0 for any */
    uint32_t stack;
};

struct traced_blocks {
    ARRAY(struct traced_block) list; /* in any order */
};
