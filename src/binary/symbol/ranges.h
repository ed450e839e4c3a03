/* Address ranges that may nest, each with a number, searched for the innermost. */
#pragma once

#include "base/base.h"

#define RANGE_NONE UINT32_MAX

struct nested_range {
    uint64_t start, end;
    uint32_t value;
    uint32_t outer; /* the index of the range in which this one starts, or RANGE_NONE */
};

struct ranges {
    ARRAY(struct nested_range) list;
};

/* Whether `value` should stand for a range in place of `other`, which is lower. */
typedef bool range_preference(uint32_t value, uint32_t other, const void *context);

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t value);
/* Call once, before searching. Of equal ranges one is kept: with no `prefer`, the highest value. */
void ranges_sort(struct ranges *ranges, range_preference *prefer, const void *context);
/* The value of the innermost range that holds the address, or RANGE_NONE. */
uint32_t ranges_find(const struct ranges *ranges, uint64_t address);
void ranges_free(struct ranges *ranges);
