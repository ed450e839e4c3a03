/* The addresses from `start` up to `end`, which is not one of them. */
#pragma once

#include "base/base.h"

struct address_range {
    uint64_t start;
    uint64_t end;
};
