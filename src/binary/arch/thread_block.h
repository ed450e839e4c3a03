/* The thread control block, which is what a thread pointer points at. */
#pragma once

#include "base/base.h"

/* The last thread pointer whose block lies in these words, which were read at `address`; or 0. */
uint64_t thread_pointer_among(const uint64_t *words, size_t count, uint64_t address);
/* Where glibc keeps the id of the thread with this pointer. */
uint64_t thread_id_address(uint64_t pointer);
