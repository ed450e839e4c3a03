/* Reads a Python str. */
#pragma once

#include "runtime/python/python.h"

/* In UTF-8, up to PYTHON_TEXT_BYTES of it as it is stored. Gives NULL unless the memory has the
 * form of a str. The caller frees the text, which is not yet safe to print. */
char *python_text(const struct python *python, const struct runtime_memory *memory,
                  uint64_t address);
