#include "analysis/leaks/java_words.h"
#include "model/own_frames.h"

#include <stdlib.h>
#include <string.h>

void java_print_meaning(FILE *out, enum memory_part part)
{
    if (part == PART_JAVA_HEAP)
        fputs(" The JVM may only be touching that for the first time, which ends at -Xmx. Whether "
              "objects pile up in it, only the JVM's own tools can tell.",
              out);
    else if (part == PART_METASPACE)
        fputs(" That holds classes, so the program is still loading or generating them.", out);
    else if (part == PART_CODE_CACHE)
        fputs(" That grows while the JIT compiler warms up, at most to -XX:ReservedCodeCacheSize.",
              out);
}

/* The file of a native call that is not the C library's or the allocator's, or NULL. */
static const char *library_of(const struct catalog *catalog, const struct call *call)
{
    const struct catalog_module *module = catalog_module_of(catalog, call);

    return module && !catalog_call_is_kernel(catalog, call) && !module_is_runtime(module->path)
               ? basename(module->path)
               : NULL;
}

/* A library is best known by the function through which it was entered. */
static bool is_nearer_entry(const struct catalog *catalog, const struct call *call,
                            const struct call *inner)
{
    return catalog_module_of(catalog, call) == catalog_module_of(catalog, inner) &&
           catalog->locations.items[call->location - 1].named &&
           !text_starts_with(catalog_name(catalog, call->source.function), "Java_");
}

void java_print_allocator(FILE *out, const struct catalog *catalog,
                          const struct profile_entry *suspect)
{
    const struct call *native = NULL, *entry = NULL;
    uint32_t site = suspect->suspicion.site;
    struct calls calls = {0};
    bool is_for_jvm = false;

    catalog_calls(catalog, suspect->stack, &calls);
    if (site >= calls.list.count || !call_is_java(catalog, &calls.list.items[site]))
        site = 0;
    for (const struct call *call = calls.list.items; call < calls.list.items + site; call++) {
        is_for_jvm |= call_is_in_jvm(catalog, call);
        if (call_is_java(catalog, call) && !call_is_own(catalog, call))
            entry = call;
        else if (!entry && !is_for_jvm && library_of(catalog, call) &&
                 (!native || is_nearer_entry(catalog, call, native)))
            native = call;
    }
    if (native || entry) {
        char *name = call_short_name(catalog, native ?: entry);
        char *library = text_printable(native ? library_of(catalog, native) : "the JVM");

        fprintf(out, " They are allocated by %s, in %s.", name, library);
        free(library);
        free(name);
    }
    array_free(&calls.list);
}
