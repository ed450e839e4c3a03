/* Tells the files that hold a language runtime with a heap of its own. */
#pragma once

#include "binary/elf/object.h"

/* Its name, or NULL. */
const char *managed_runtime_in(const struct object *object);
