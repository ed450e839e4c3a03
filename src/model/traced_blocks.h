/* What a trace tells a scan. */
#pragma once

#include "model/scan.h"

/* A block whose allocation the probes saw. */
struct traced_block {
    uint64_t address;
    uint64_t size; /* actual; a block of another size at that address is another block. 0 for any */
    uint32_t stack;
    float weight;           /* how many blocks it stands for */
    enum witness_kind kind; /* WITNESS_BLOCK or WITNESS_ADDRESS */
};

struct traced_blocks {
    ARRAY(struct traced_block) list; /* in any order */
};
