/* Learns from a running HotSpot JVM where it keeps things. */
#pragma once

#include "runtime/hotspot/vm_structs.h"

/* The offsets, in bytes, that only user space needs. */
struct hotspot_offsets {
    /* These count from the nmethod's `HeapBlock`. */
    uint16_t nmethod_method;
    uint16_t nmethod_metadata;
    uint16_t nmethod_scopes;
    uint16_t pc_offset;
    uint16_t pc_scope;
    uint16_t pc_bytes;
    uint16_t method_flags; /* of 17 */
    uint16_t const_flags;
    uint16_t const_words;
    uint16_t pool_source_file;
    uint16_t pool_end; /* its entries follow */
    /* No offsets, but bits of those flags. */
    uint16_t has_lines;
    uint16_t method_is_hidden;
    uint16_t const_is_hidden;
};

enum hotspot_stage {
    HOTSPOT_ABSENT,
    HOTSPOT_LOADED,   /* its library is there, but it has no code cache yet */
    HOTSPOT_STARTING, /* the layout has that, but it has no interpreter yet */
    HOTSPOT_RUNNING,
    HOTSPOT_UNKNOWN, /* its version, or the shape of its structures */
};

struct hotspot {
    enum hotspot_stage stage;
    struct vm_symbols symbols;
    struct vm_structs structs; /* until it runs */
    unsigned version;
    bool keeps_frame_pointer; /* set only for one that is unknown */
    struct hotspot_layout layout;
    struct hotspot_offsets offsets;
};

static inline bool hotspot_is_awaited(const struct hotspot *jvm)
{
    return jvm->stage == HOTSPOT_LOADED || jvm->stage == HOTSPOT_STARTING;
}

/* Returns false unless the file is a HotSpot, of any version. */
bool hotspot_recognise(struct loaded_file file, struct hotspot *out);
/* Takes a JVM that is awaited to the stage that it has reached. */
void hotspot_advance(struct hotspot *jvm, const struct runtime_memory *memory);
void hotspot_free(struct hotspot *jvm);
