/* The heap walker for glibc's malloc, from 2.27 on. */
#pragma once

#include "allocator/heap_walk.h"

extern const struct heap_walker glibc_walker;
