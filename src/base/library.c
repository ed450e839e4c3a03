#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int library_load(const struct library *library, void *pointers, struct error *error)
{
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
    void *function = handle;

    for (size_t i = 0; function && library->functions[i]; i++) {
        function = dlsym(handle, library->functions[i]);
        memcpy((char *)pointers + i * sizeof(function), &function, sizeof(function));
    }
    if (function)
        return 0;
    error_set(error, -ENOENT, "%s cannot load %s: %s", library->option, library->file, dlerror());
    return error_remedy(error, -ENOENT, "install it; on Debian it is in %s", library->package);
}
