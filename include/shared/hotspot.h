/* Where a HotSpot JVM keeps what a walk needs, and the words that stand for its frames. */
#pragma once

#include "arch/arch.h"

#define HOTSPOT_CODE_HEAPS 3

struct hotspot_code_heap {
    __u64 start;
    __u64 bytes;
    __u64 segment_map; /* for each segment, how many to go back towards the start of its block */
};

/* The offsets are in bytes. Those of a `CodeBlob` and an `nmethod` count from its `HeapBlock`. */
struct hotspot_layout {
    __u64 code_start;
    __u64 code_bytes; /* 0 if there is no JVM */
    /* The rest is 0 while the JVM is starting. */
    __u64 call_stub_return; /* where Java code returns to when the VM has called it */
    __u64 interpreter_start;
    __u64 interpreter_bytes;
    __u64 archive_start; /* of class data sharing, whose classes are never unloaded */
    __u64 archive_bytes;
    __u64 heap_start; /* of the Java heap */
    __u64 heap_bytes;
    struct hotspot_code_heap heaps[HOTSPOT_CODE_HEAPS];
    __u16 segment_shift;
    __u16 block_used;
    __u16 block_bytes;

    __u16 blob_name;
    __u16 blob_header_size;
    __u16 blob_frame_complete;
    __u16 blob_frame_words;
    __u16 blob_code_start;
    __u16 blob_code_end;
    __u16 blob_end;

    __u16 nmethod_verified_entry;
    __u16 nmethod_deopt_handler;
    __u16 nmethod_deopt_handle_handler; /* for calls of method handles */
    __u16 nmethod_original_pc;
    __u16 nmethod_stubs;
    __u16 nmethod_pcs;
    __u16 nmethod_pcs_end;
    __u16 nmethod_compile_id;
    __u16 nmethod_end;

    __u16 method_const;
    __u16 const_pool;
    __u16 const_code_size;
    __u16 const_name;
    __u16 const_end; /* the bytecodes follow */
    __u16 pool_holder;
    __u16 class_name;
    __u16 symbol_hash;
    __u16 symbol_length;
    __u16 symbol_text;
};

#define HOTSPOT_HEADER_BYTES 512
#define HOTSPOT_CODE_BEFORE 32
#define HOTSPOT_CODE_AFTER 16

struct hotspot_walk {
    struct hotspot_layout layout;
    __u64 blob;   /* its address; `header` has its block's start */
    __u64 method; /* of the interpreted frame that was left last; `header` has its constants */
    __u64 bytecodes[2]; /* addresses, of which the first that is in that method is its place */
    __u64 last_class;   /* the latest word with TAG_JAVA_CLASS, or 0 */
    __u64 sp_ahead;     /* what the instructions that are about to run say of the frame's end */
    __u32 has_skipped;  /* the last step may have passed over frames */
    __u32 has_frames;
    union {
        __u64 words[HOTSPOT_HEADER_BYTES / 8];
        __u32 halves[HOTSPOT_HEADER_BYTES / 4];
        __u16 quarters[HOTSPOT_HEADER_BYTES / 2];
        __u8 bytes[HOTSPOT_HEADER_BYTES];
    } header;
    __u8 code[HOTSPOT_CODE_BEFORE + HOTSPOT_CODE_AFTER]; /* around an instruction */
};

/* An interpreted frame's word has its `Method`'s address in units of 8 bytes, and then the index of
 * its bytecode. That has all ones if it is unknown or does not fit. */
#define HOTSPOT_INDEX_BITS (63 - USER_ADDRESS_BITS)
#define HOTSPOT_INDEX_MASK ((1U << HOTSPOT_INDEX_BITS) - 1)

/* Any other frame's word has its offset in the code cache, whether it was interrupted there, and
 * the low bits of its compile id. A stub has 0 for those. */
#define HOTSPOT_INTERRUPTED (1ULL << 32)
#define HOTSPOT_COMPILE_ID_SHIFT 33
#define HOTSPOT_COMPILE_ID_MASK ((1U << 27) - 1)

SHARED_INLINE int hotspot_has_code_at(const struct hotspot_layout *layout, __u64 address)
{
    return address - layout->code_start < layout->code_bytes;
}

SHARED_INLINE int hotspot_is_archived(const struct hotspot_layout *layout, __u64 address)
{
    return address - layout->archive_start < layout->archive_bytes;
}
