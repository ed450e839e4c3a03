/* The heap walker of mimalloc 2 and 3. */
#pragma once

#include "allocator/heap_walk.h"

extern const struct heap_walker mimalloc_walker;
