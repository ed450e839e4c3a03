/* The blocks in which Python's lists and dicts keep their contents. One that grows is likely to
 * have moved since the walk, and is read again where it is now. */
#pragma once

#include "scan/python_types.h"
#include "scan/young.h"

struct moved_contents {
    size_t first; /* in `members` */
    size_t end;
    uint16_t label;
};

struct python_contents_index {
    struct table moved;      /* struct moved_contents, by the container's block */
    ARRAY(uint32_t) members; /* the blocks that they point to */
};

/* Once the edges are known, labels those blocks and reads the ones that have moved. */
struct python_contents_index python_contents_read(struct python_types *types,
                                                  const struct young_blocks *young);
void python_contents_free(struct python_contents_index *index);
