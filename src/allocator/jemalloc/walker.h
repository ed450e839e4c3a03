/* Lists the blocks of jemalloc 5.2 and 5.3 from its own records, without reading the heap. */
#pragma once

#include "allocator/heap_walk.h"

extern const struct heap_walker jemalloc_walker;
