/* Who else allocates blocks of some size. It is a hint where no block that grows has a stack, since
 * a rare leak is often a path that forgets to free what is usually freed. */
#pragma once

#include "analysis/aggregator/aggregator.h"

/* The text of the one call that nearly all of them were seen to come from, or NULL. The caller
 * frees it. */
char *same_size_caller(const struct aggregator *aggregator, uint32_t process, uint64_t size);
