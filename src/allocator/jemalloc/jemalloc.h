/* What the triggers on jemalloc's control functions need to know about its builds. */
#pragma once

#include "allocator/allocator.h"

/* Those that a build can put before the names of its C functions. */
#define JEMALLOC_PREFIXES TEXTS("", "je_", "_rjem_")
