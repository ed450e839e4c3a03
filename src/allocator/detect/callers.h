/* Tells a program's calls into a linked allocator from the allocator's own. */
#pragma once

#include "binary/elf/object.h"

/* Removes each key of `functions`, a link-time address, unless code outside the allocator calls or
 * jumps to it. The allocator's code is known by its symbols. */
void callers_keep_external(const struct object *object, struct table *functions);
