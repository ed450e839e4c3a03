#pragma once

#include "binary/elf/object.h"

/* A descriptor that only the calling thread uses, and that the object closes; or -1. */
int object_thread_fd(const struct object *object);
