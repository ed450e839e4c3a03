/* Rules for the code that musl has put into a file. */
#ifndef MEMTRACE_UNWIND_MUSL_H
#define MEMTRACE_UNWIND_MUSL_H

#include "derive.h"
#include "object/eh_frame.h"

/* Covers the code that `frames` do not, if the file is musl or a program linked with it. */
void musl_derive_rows(const struct object *object, const struct eh_frame *frames,
                      struct derived_rows *out);

#endif
