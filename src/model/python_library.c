#include "model/python_library.h"

#include <fnmatch.h>
#include <string.h>

bool python_file_is_library(const char *path)
{
    return !fnmatch("<frozen *>", path, 0) ||
           (!fnmatch("*/lib*/python3.*/*", path, 0) && !strstr(path, "-packages/"));
}
