/* Scans all of a file's code for long jumps and calls. Addresses are link-time addresses. */
#pragma once

#include "binary/arch/decoder.h"
#include "binary/elf/object.h"

/* No more code than this is scanned, which bounds what a crafted file can cost. */
#define MAX_SCANNED_BYTES (1ULL << 30)

typedef bool far_branch_visitor(struct far_branch branch, void *context);

/* Visits whatever looks like one, so code that does not decode cannot mislead it. Returns false if
 * `visit` does, which ends the scan, or if some code cannot be read. */
bool far_branches_each(const struct object *object, far_branch_visitor *visit, void *context);

/* By ascending address. */
typedef ARRAY(struct far_branch) far_branch_list;

/* Those that lead to one of the keys of `targets`. The caller frees the list. */
far_branch_list far_branches_to(const struct object *object, const struct table *targets);
