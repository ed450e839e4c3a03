/* Rows for the code that is built without unwind data: musl's, and the vDSO of some CPUs. */
#pragma once

#include "binary/unwind/derived_rows.h"
#include "binary/unwind/eh_frame.h"

/* Covers the code that `frames` do not, if the file is such a vDSO, musl, or a program that is
 * linked with musl. */
void derive_missing_rows(const struct object *object, const struct eh_frame *frames,
                         struct derived_rows *out);
