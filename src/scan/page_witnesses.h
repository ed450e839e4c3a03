/* Links the stacks that mapped or first touched memory to what a scan found there. */
#pragma once

#include "model/traced_blocks.h"
#include "scan/touches.h"

/* Adds the witnesses of touches and of mappings. In a whole scan, `traced` gains the large blocks
 * for which the allocator got memory of their own. */
void page_witnesses_add(const struct scanned_memory *memory, const struct traced_pages *pages,
                        struct traced_blocks *traced, struct witness_list *out);
