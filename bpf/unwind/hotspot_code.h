/* Finds HotSpot's code blobs and methods, in BPF and as host code. */
#pragma once

#include "bpf/unwind/mix.h"

/* The includer defines `walk_context` and these two functions. It also defines HOTSPOT_FUNCTION,
 * which makes a function global in BPF. The verifier checks such a one only once, but takes its
 * context to be possibly NULL. */
SHARED_INLINE struct hotspot_walk *hotspot_of(walk_context *context);
SHARED_INLINE bool hotspot_read(walk_context *context, __u64 address, void *out, __u64 size);

#define FREE_SEGMENT 0xff
/* One hop passes up to 254 segments, but fewer in a block that was joined from free ones. */
#define MOST_SEGMENT_HOPS 96

SHARED_INLINE __u64 hotspot_word(walk_context *context, __u64 address)
{
    __u64 word = 0;

    return hotspot_read(context, address, &word, sizeof(word)) ? word : 0;
}

SHARED_INLINE __u64 header_word(const struct hotspot_walk *jvm, __u64 offset)
{
    return jvm->header.words[offset / 8 % (HOTSPOT_HEADER_BYTES / 8)];
}

SHARED_INLINE __s64 header_int(const struct hotspot_walk *jvm, __u64 offset)
{
    return (__s32)jvm->header.halves[offset / 4 % (HOTSPOT_HEADER_BYTES / 4)];
}

SHARED_INLINE __u64 header_short(const struct hotspot_walk *jvm, __u64 offset)
{
    return jvm->header.quarters[offset / 2 % (HOTSPOT_HEADER_BYTES / 2)];
}

SHARED_INLINE bool header_read(walk_context *context, __u64 address, __u64 size)
{
    return hotspot_read(context, address, &hotspot_of(context)->header,
                        size % HOTSPOT_HEADER_BYTES);
}

SHARED_INLINE bool blob_is_nmethod(const struct hotspot_walk *jvm)
{
    return header_int(jvm, jvm->layout.blob_header_size) ==
           jvm->layout.nmethod_end - jvm->layout.block_bytes;
}

SHARED_INLINE bool blob_has_code_at(const struct hotspot_walk *jvm, __u64 address)
{
    return address >= header_word(jvm, jvm->layout.blob_code_start) &&
           address < header_word(jvm, jvm->layout.blob_code_end);
}

/* Never 0 for an nmethod that a JVM has made. */
SHARED_INLINE __u64 blob_compile_id(const struct hotspot_walk *jvm)
{
    return blob_is_nmethod(jvm)
               ? header_int(jvm, jvm->layout.nmethod_compile_id) & HOTSPOT_COMPILE_ID_MASK
               : 0;
}

/* The start of the block of a code heap that holds the address, or 0. */
HOTSPOT_FUNCTION __u64 hotspot_block_at(walk_context *context, __u64 address)
{
    if (!context)
        return 0;

    const struct hotspot_layout *layout = &hotspot_of(context)->layout;
    __u64 start = 0, map = 0, shift = layout->segment_shift % 32;
    for (int i = 0; i < HOTSPOT_CODE_HEAPS; i++) {
        if (address - layout->heaps[i].start < layout->heaps[i].bytes) {
            start = layout->heaps[i].start;
            map = layout->heaps[i].segment_map;
        }
    }

    __u64 segment = (address - start) >> shift;
    for (int hop = 0; hop < MOST_SEGMENT_HOPS; hop++) {
        __u8 back = FREE_SEGMENT;

        if (!hotspot_read(context, map + segment, &back, 1) || back == FREE_SEGMENT)
            return 0;
        if (!back)
            return start + (segment << shift);
        segment -= back;
    }
    return 0;
}

/* Sets `blob` and `header`. */
HOTSPOT_FUNCTION int hotspot_find_blob(walk_context *context, __u64 address)
{
    __u64 block = hotspot_block_at(context, address);
    if (!context || !block)
        return false;

    struct hotspot_walk *jvm = hotspot_of(context);
    /* The page after a small stub may never have been touched. */
    if (!header_read(context, block, jvm->layout.nmethod_end) &&
        (!header_read(context, block, jvm->layout.blob_end) || blob_is_nmethod(jvm)))
        return false;
    jvm->blob = block + jvm->layout.block_bytes;
    return header_short(jvm, jvm->layout.block_used) & 1 && blob_has_code_at(jvm, address);
}

/* Reads a method's `ConstMethod` into `header`, and gives its address or 0. */
SHARED_INLINE __u64 hotspot_read_method(walk_context *context, __u64 method)
{
    const struct hotspot_layout *layout = &hotspot_of(context)->layout;
    __u64 constants = hotspot_word(context, method + layout->method_const);

    return header_read(context, constants, layout->const_end) ? constants : 0;
}

/* The word with TAG_JAVA_CLASS for the method that was just read. A class can be unloaded, and one
 * just like it can get all of its addresses. Its name's end and its random hash tell them apart. */
SHARED_INLINE __u64 hotspot_class_word(walk_context *context)
{
    const struct hotspot_walk *jvm = hotspot_of(context);
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 pool = header_word(jvm, layout->const_pool);
    __u64 name = hotspot_word(context, hotspot_word(context, pool + layout->pool_holder) +
                                           layout->class_name);
    __u64 hash = walk_mix(walk_mix(0, pool), name);

    /* The archive's pages may not be resident. */
    if (!hotspot_is_archived(layout, name)) {
        __u16 length = 0, random = 0;

        hotspot_read(context, name + layout->symbol_length, &length, sizeof(length));
        /* The low half of that field counts references. */
        hotspot_read(context, name + layout->symbol_hash + sizeof(random), &random, sizeof(random));
        hash = walk_mix(hash, random);
        if (length >= 8)
            hash = walk_mix(hash, hotspot_word(context, name + layout->symbol_text + length - 8));
    }
    return TAGGED(TAG_JAVA_CLASS, hash >> (64 - TAG_SHIFT));
}

SHARED_INLINE bool hotspot_interprets_at(const struct hotspot_layout *layout, __u64 address)
{
    return address - layout->interpreter_start < layout->interpreter_bytes;
}
