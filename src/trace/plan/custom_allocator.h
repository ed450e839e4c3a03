/* Finds the functions that the user has named, and refuses those that cannot be probed safely. */
#pragma once

#include "allocator/detect/resolve.h"
#include "binary/arch/decoder.h"
#include "trace/plan/named_syntax.h"

/* `objects` are in the dynamic loader's search order. The caller frees `out` either way. */
int named_resolve(const struct named_functions *functions, struct object *const *objects,
                  size_t count, struct decoder *decoder, struct entry_bindings *out,
                  struct error *error);
