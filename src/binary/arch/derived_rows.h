/* Unwind rows worked out from instructions, for musl, which has neither unwind data nor frame
 * pointers. Code whose frame cannot be established gets ROW_UNSUPPORTED, which cuts a stack. */
#pragma once

#include "binary/arch/decoder.h"

#define MUSL_ENTRY_BYTES 32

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

/* Whether the code at a file's entry point is that of musl's loader, or of a program of musl's. */
bool is_musl_entry(const uint8_t bytes[MUSL_ENTRY_BYTES]);
/* `entry` is the address at which the program starts. */
void derive_rows(const instruction_list *code, uint64_t entry, struct derived_rows *out);
