/* Unwind rows worked out from instructions, for code that has no unwind data. Code whose frame
 * cannot be established gets ROW_UNSUPPORTED, which cuts a stack. */
#pragma once

#include "binary/arch/decoder.h"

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

/* `entry` is the address at which the program starts. */
void derive_rows(const instruction_list *code, uint64_t entry, struct derived_rows *out);
