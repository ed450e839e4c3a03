/* Questions about a file's code and text, whose answers tell one build from another. */
#pragma once

#include "binary/code/code.h"

/* A list that ends with 0. A negative number stands for its low half. */
#define CONSTANTS(...) ((const int32_t[]){__VA_ARGS__, 0})

/* Each of these is false, or 0, for a function that is NULL. */

bool function_uses(const struct decoded_function *function, int32_t constant);
bool function_uses_all(const struct decoded_function *function, const int32_t *constants);
bool function_uses_any(const struct decoded_function *function, const int32_t *constants);
/* Whether it has no other constants than these and 0, beside addresses. */
bool function_uses_only(const struct object *object, const struct decoded_function *function,
                        const int32_t *constants);

/* The address of the writable data that an instruction names by its distance, or 0. */
uint64_t instruction_variable(const struct object *object, const struct instruction *instruction);
/* The same for a whole function, if it names just one. */
uint64_t function_only_variable(const struct object *object,
                                const struct decoded_function *function);
/* The byte that a variable starts with, or 0. */
uint8_t variable_initial_byte(const struct object *object, uint64_t variable);

/* Whether the file's constant data holds any of `texts`, a list that ends with NULL. */
bool rodata_holds(const struct object *object, const char *const *texts);
