/* Unwind rows worked out from instructions, for musl, which has neither unwind data nor frame
 * pointers. Code whose frame cannot be established gets ROW_UNSUPPORTED, which cuts a stack. */
#pragma once

#include "binary/arch/x86_64/step.h"
#include "shared.h"

struct derived_row {
    uint64_t start;
    uint64_t end;
    uint64_t function; /* the start of the function before it, or 0 */
    uint64_t function_end;
    struct unwind_row row;
};

struct derived_rows {
    ARRAY(struct derived_row) list; /* ascending */
};

/* `steps` ascend. `entry` is the address at which the program starts. */
void derive_rows(const struct steps *steps, uint64_t entry, struct derived_rows *out);
