/* Reads a little of many blocks of another process. */
#pragma once

#include "trace/estimate/fingerprint.h"

#include <sys/types.h>

/* Reads the first words of blocks, and only from pages that are resident. Returns -EACCES if it may
 * not. */
int proc_peek_blocks(pid_t thread, const struct block_place *places, struct block_view *views,
                     size_t count);
