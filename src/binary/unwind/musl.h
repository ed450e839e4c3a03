/* Rows for the code that musl has put into a file. */
#pragma once

#include "binary/arch/derived_rows.h"
#include "binary/unwind/eh_frame.h"

/* Covers the code that `frames` do not, if the file is musl or a program linked with it. */
void musl_derive_rows(const struct object *object, const struct eh_frame *frames,
                      struct derived_rows *out);
