/* The heap walker of gperftools' tcmalloc. */
#pragma once

#include "allocator/heap_walk.h"

extern const struct heap_walker tcmalloc_walker;
