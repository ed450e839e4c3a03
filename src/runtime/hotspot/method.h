/* The name, source file and lines of a Java method. */
#pragma once

#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/walker.h"

struct java_method {
    char *name; /* with its class, as in java.util.zip.Inflater.init */
    char *file; /* or NULL */
    uint8_t *lines;
    uint32_t lines_size;
    uint16_t code_size;
    bool is_hidden; /* from Java's own stack traces, as the glue of a lambda is */
};

/* For the method that the walker has just read. Returns false with nothing to free. */
bool java_method_read(const struct hotspot *jvm, const struct hotspot_walker *walker,
                      uint64_t method, uint64_t constants, struct java_method *out);
#define NO_BYTECODE UINT32_MAX

/* Of the bytecode with that index; or 0. */
uint32_t java_method_line(const struct java_method *method, unsigned version, uint32_t index);
void java_method_free(struct java_method *method);
