/* Finds the memory that a HotSpot JVM reserves for its objects, classes and code. */
#pragma once

#include "model/scan.h"
#include "runtime/hotspot/vm_structs.h"

struct jvm_region {
    uint64_t start;
    uint64_t end;
    enum memory_part part;
};

struct jvm_regions {
    ARRAY(struct jvm_region) list;
};

/* The addresses of the variables that lead to them, or 0. */
enum jvm_root {
    JVM_HEAP,
    JVM_CODE_START,
    JVM_CODE_END,
    JVM_ARCHIVE_START,
    JVM_ARCHIVE_END,
    JVM_METASPACE,
    JVM_CLASS_SPACE,
    JVM_ROOTS
};

struct jvm_roots {
    uint64_t addresses[JVM_ROOTS]; /* at link time */
    uint64_t heap_start;           /* offsets in the heap's object, as the next */
    uint64_t heap_words;
};

/* Appends them, in no order. */
void jvm_regions_read(const struct jvm_roots *roots, uint64_t bias,
                      const struct runtime_memory *memory, struct jvm_regions *out);
/* The same for each JVM of a process. Its module remembers the roots. */
void jvm_regions_of_image(struct process_image *image, struct jvm_regions *out);
