/* How to recognise glibc's __start_context, to which makecontext has a coroutine return. It has no
 * symbol in a stripped library, and its unwind data does not say that it is a root. */
#pragma once

#include "base/base.h"

/* The most that has to be seen of it. */
#define COROUTINE_ROOT_BYTES 16

/* Where it starts in `code`, after the first byte; or 0. */
size_t coroutine_root_find(const uint8_t *code, size_t size);
