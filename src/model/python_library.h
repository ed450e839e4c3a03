/* Tells Python's standard library from a program and its packages. */
#pragma once

#include <stdbool.h>

bool python_file_is_library(const char *path);
