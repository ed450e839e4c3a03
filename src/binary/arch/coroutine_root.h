/* How to recognise glibc's __start_context, to which makecontext has a coroutine return. It has no
 * symbol in a stripped library, and its unwind data does not say that it is a root. */
#pragma once

#define COROUTINE_ROOT_BYTES 10

/* Its first bytes. */
extern const unsigned char coroutine_root[COROUTINE_ROOT_BYTES];
