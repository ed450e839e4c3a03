#include "runtime/managed.h"

#include "binary/elf/symbols.h"

static const struct {
    const char *name;
    const char *symbol; /* a part of the name of one */
} runtimes[] = {
    {"Python", "Py_InitializeEx"}, {"Java", "JNI_CreateJavaVM"}, {"V8", "_ZN2v87Isolate"},
    {"Ruby", "ruby_init_stack"},   {"PHP", "zend_startup"},      {".NET", "coreclr_initialize"},
};

const char *managed_runtime_in(const struct object *object)
{
    if (object_is_go(object))
        return "Go";
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (symbols_mention(object, runtimes[i].symbol))
            return runtimes[i].name;
    return NULL;
}
