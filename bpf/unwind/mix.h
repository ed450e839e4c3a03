/* The hash from which a stack gets its id. */
#pragma once

#include "shared.h"

#include <stdbool.h>

SHARED_INLINE __u64 walk_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}
