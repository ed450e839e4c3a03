/* The calls that a free has in common with its allocation. */
#pragma once

#include "model/catalog.h"

/* The outer part of `origin`, down to the function in which `freeing` goes another way. It borrows
 * the locations. */
struct stack catalog_common_part(const struct catalog *catalog, const struct stack *freeing,
                                 const struct stack *origin);
/* Equal for parts that read the same. `scratch` is for the caller to keep and free. */
uint64_t catalog_part_hash(const struct catalog *catalog, const struct stack *part,
                           bool split_threads, struct calls *scratch);
