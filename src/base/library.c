#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

void *library_open(const char *file, const char *const *functions, void *pointers)
{
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    void *function = handle;

    for (size_t i = 0; function && functions[i]; i++) {
        function = dlsym(handle, functions[i]);
        memcpy((char *)pointers + i * sizeof(function), &function, sizeof(function));
    }
    return function ? handle : NULL;
}

int library_load(const struct library *library, void *pointers, struct error *error)
{
    if (library_open(library->file, library->functions, pointers))
        return 0;
    error_set(error, -ENOENT, "%s cannot load %s: %s", library->option, library->file, dlerror());
    return error_remedy(error, -ENOENT, "install it; on Debian it is in %s", library->package);
}
