/* A block that the probes saw, and the way to read it from outside. */
#pragma once

#include "trace/estimate/fingerprint.h"

struct block_reader {
    void (*read)(void *context, const struct block_place *places, struct block_view *views,
                 size_t count);
    void *context;
};

struct seen_block {
    struct block_place place;
    uint32_t stack;
    uint32_t epoch;
    uint64_t time;
};
