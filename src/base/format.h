/* Formats the variable arguments of a function like `printf` into an array. */
#pragma once

#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>

/* `format` is the function's last named parameter. Text that does not fit is cut off. */
#define FORMAT_INTO(array, format)                             \
    do {                                                       \
        va_list arguments_;                                    \
                                                               \
        va_start(arguments_, format);                          \
        vsnprintf(array, COUNT_OF(array), format, arguments_); \
        va_end(arguments_);                                    \
    } while (0)
