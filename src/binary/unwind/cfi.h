/* Reads an object's .eh_frame as unwind rows. One reader belongs to one thread. */
#pragma once

#include "binary/elf/object.h"
#include "shared.h"

struct cfi;

/* Never fails: an object without usable unwind data gives ROW_NONE everywhere. */
struct cfi *cfi_open(struct object *object);
void cfi_close(struct cfi *cfi);
bool cfi_has_data(const struct cfi *cfi);
/* Whether its rows had to be derived from instructions. */
bool cfi_is_slow_to_open(const struct cfi *cfi);

/* Gives the row in force at a link-time address, and returns the address, above `address`, up to
 * which it holds. Unused fields of the row are zero, so equal rows are equal bytes. */
uint64_t cfi_row_at(struct cfi *cfi, uint64_t address, struct unwind_row *row);

/* The bounds of the FDE that covers `address`: a function, or its cold part. In musl's code, which
 * has none, they run from one function that was found to the next. Both are 0 if neither
 * is known. */
struct code_range cfi_function_at(struct cfi *cfi, uint64_t address);
