/* A small HotSpot 17 in a buffer, with one compiled method that has another inlined. Its offsets
 * are not those of a real one, so only its tables give them. */
#pragma once

#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/regions.h"
#include "tests/support/arch/fake_jvm_code.h"

#include <string.h>

/* Addresses. */
enum {
    FAKE_BASE = 0x100000,
    FAKE_SHAPES = FAKE_BASE,
    FAKE_VERSION = FAKE_BASE + 0x100,
    FAKE_STATICS = FAKE_BASE + 0x108,
    FAKE_OBJECTS = FAKE_BASE + 0x200,
    FAKE_SEGMENT_MAP = FAKE_BASE + 0x400,
    FAKE_POOL = FAKE_BASE + 0x500,
    FAKE_CLASS = FAKE_BASE + 0x580,
    FAKE_OUTER = FAKE_BASE + 0x600, /* methods, as the next */
    FAKE_INNER = FAKE_BASE + 0x700,
    FAKE_STACK = FAKE_BASE + 0x800,
    FAKE_TABLE = FAKE_BASE + 0x1000,
    FAKE_TEXTS = FAKE_BASE + 0x2000,
    FAKE_CACHE = FAKE_BASE + 0x3000,
    FAKE_INTERPRETER = FAKE_CACHE + 0x100,
    FAKE_CALL_RETURN = FAKE_CACHE + 0x280,
    FAKE_NMETHOD = FAKE_CACHE + 0x410,
    FAKE_CODE = FAKE_CACHE + 0x600,
    FAKE_NMETHOD_TABLES = FAKE_CACHE + 0x700,
    FAKE_STUB = FAKE_CACHE + 0x810,
    FAKE_STUB_CODE = FAKE_CACHE + 0x880,
    FAKE_END = FAKE_BASE + 0x4000,
};

#define FAKE_COMPILE_ID_AT (FAKE_NMETHOD + 104)
#define FAKE_BYTECODES 64 /* after a method */
#define FAKE_FRAME_BYTES 48
#define FAKE_DEOPT_HANDLER 64

// clang-format off
struct fake_field {
    const char *name;
    uint64_t value;
};

static const struct fake_field fake_fields[] = {
    {"Abstract_VM_Version::_vm_major_version", FAKE_VERSION},
    {"HeapBlock", 16}, {"HeapBlock::Header::_used", 8},
    {"CodeBlob", 40}, {"CodeBlob::_name", 0}, {"CodeBlob::_code_begin", 8},
    {"CodeBlob::_code_end", 16}, {"CodeBlob::_header_size", 24},
    {"CodeBlob::_frame_complete_offset", 28}, {"CodeBlob::_frame_size", 32},
    {"CompiledMethod::_method", 40}, {"CompiledMethod::_scopes_data_begin", 48},
    {"CompiledMethod::_deopt_handler_begin", 56}, {"CompiledMethod::_deopt_mh_handler_begin", 64},
    {"nmethod", 112}, {"nmethod::_verified_entry_point", 72}, {"nmethod::_orig_pc_offset", 84},
    {"nmethod::_stub_offset", 88}, {"nmethod::_metadata_offset", 92},
    {"nmethod::_scopes_pcs_offset", 96}, {"nmethod::_dependencies_offset", 100},
    {"nmethod::_compile_id", 104},
    {"PcDesc", 8}, {"PcDesc::_pc_offset", 0}, {"PcDesc::_scope_decode_offset", 4},
    {"Method::_constMethod", 8}, {"Method::_flags", 16}, {"Method::_hidden", 8},
    {"ConstMethod", 32}, {"ConstMethod::_constants", 0}, {"ConstMethod::_constMethod_size", 8},
    {"ConstMethod::_flags", 12}, {"ConstMethod::_code_size", 14}, {"ConstMethod::_name_index", 16},
    {"ConstMethod::_has_linenumber_table", 1},
    {"ConstantPool", 16}, {"ConstantPool::_pool_holder", 0},
    {"ConstantPool::_source_file_name_index", 8}, {"Klass::_name", 24},
    {"Symbol::_hash_and_refcount", 0}, {"Symbol::_length", 4}, {"Symbol::_body", 6},
    {"GrowableArrayBase::_len", 0}, {"GrowableArray<int>::_data", 8},
    {"CodeHeap::_memory", 0}, {"CodeHeap::_segmap", 16}, {"CodeHeap::_log2_segment_size", 32},
    {"VirtualSpace::_low", 0}, {"VirtualSpace::_high_boundary", 8},
    {"StubQueue::_stub_buffer", 0}, {"StubQueue::_queue_end", 8}, {"StubQueue::_buffer_limit", 12},
};

/* With their values. */
static const struct fake_field fake_statics[] = {
    {"CodeCache::_low_bound", FAKE_CACHE}, {"CodeCache::_high_bound", FAKE_END},
    {"CodeCache::_heaps", FAKE_OBJECTS}, {"AbstractInterpreter::_code", FAKE_OBJECTS + 64},
    {"StubRoutines::_call_stub_return_address", FAKE_CALL_RETURN},
};
// clang-format on

struct fake_jvm {
    struct runtime_memory memory;
    uint64_t next_text;
    uint8_t bytes[FAKE_END - FAKE_BASE];
};

static inline bool fake_read(const struct runtime_memory *memory, uint64_t address, void *out,
                             size_t size)
{
    if (address < FAKE_BASE || address > FAKE_END || size > FAKE_END - address)
        return false;
    memcpy(out, ((const struct fake_jvm *)memory)->bytes + (address - FAKE_BASE), size);
    return true;
}

#define fake_put(jvm, address, type, ...)                                     \
    memcpy((jvm)->bytes + ((address)-FAKE_BASE), (const type[]){__VA_ARGS__}, \
           sizeof((const type[]){__VA_ARGS__}))

static inline uint64_t fake_text(struct fake_jvm *jvm, const char *text)
{
    uint64_t address = jvm->next_text;

    memcpy(jvm->bytes + (address - FAKE_BASE), text, strlen(text) + 1);
    jvm->next_text += strlen(text) + 1;
    return address;
}

static inline uint64_t fake_symbol(struct fake_jvm *jvm, const char *text)
{
    uint64_t address = jvm->next_text;

    fake_put(jvm, address, uint16_t, 1, (uint16_t)address, (uint16_t)strlen(text));
    jvm->next_text += 6;
    fake_text(jvm, text);
    return address;
}

/* One table of whole names stands for all three. */
static inline void fake_tables(struct fake_jvm *jvm)
{
    uint64_t entry = FAKE_TABLE, place = FAKE_STATICS;

    fake_put(jvm, FAKE_SHAPES, uint64_t, FAKE_TABLE, 16, 0, 8);
    for (size_t i = 0; i < COUNT_OF(fake_fields); i++, entry += 16)
        fake_put(jvm, entry, uint64_t, fake_text(jvm, fake_fields[i].name), fake_fields[i].value);
    for (size_t i = 0; i < COUNT_OF(fake_statics); i++, entry += 16, place += 8) {
        fake_put(jvm, entry, uint64_t, fake_text(jvm, fake_statics[i].name), place);
        fake_put(jvm, place, uint64_t, fake_statics[i].value);
    }
    fake_put(jvm, FAKE_VERSION, uint32_t, 17);
    /* The list of heaps, its item, the heap, and the interpreter's queue. */
    fake_put(jvm, FAKE_OBJECTS, uint64_t, 1, FAKE_OBJECTS + 16, FAKE_OBJECTS + 24, FAKE_CACHE,
             FAKE_END, FAKE_SEGMENT_MAP, 0, 7, FAKE_INTERPRETER, 0x100ULL << 32 | 0x100);
}

/* It has 40 bytecodes. Its lines are `line` from 0 on, the next from 10 on, and 5 before from 30
 * on. `line` lies between 96 and 191. */
static inline void fake_method(struct fake_jvm *jvm, uint64_t method, uint16_t name, uint8_t line)
{
    fake_put(jvm, method + 8, uint64_t, method + 32);
    fake_put(jvm, method + 32, uint64_t, FAKE_POOL);
    fake_put(jvm, method + 40, uint16_t, 11, 0, 1, 40, name);
    fake_put(jvm, method + FAKE_BYTECODES + 40, uint8_t, 0xff, 0, 192 + 2 * line % 64,
             (2 * line - 192) / 64, 10 << 3 | 1, 0xff, 2 * 20, 2 * 6 - 1, 0);
}

static inline void fake_code_cache(struct fake_jvm *jvm)
{
    const uint32_t tables = FAKE_NMETHOD_TABLES - FAKE_NMETHOD;

    memset(jvm->bytes + (FAKE_SEGMENT_MAP - FAKE_BASE), 0xff, 32);
    fake_put(jvm, FAKE_SEGMENT_MAP + 8, uint8_t, 0, 1, 2, 1, 2, 3, 4, 5, 0, 1);
    fake_put(jvm, FAKE_NMETHOD - 8, uint64_t, 1, fake_text(jvm, "nmethod"), FAKE_CODE,
             FAKE_NMETHOD_TABLES);
    fake_put(jvm, FAKE_NMETHOD + 24, uint32_t, 112, FAKE_FRAME_COMPLETE, FAKE_FRAME_BYTES / 8);
    fake_put(jvm, FAKE_NMETHOD + 40, uint64_t, FAKE_OUTER, FAKE_NMETHOD_TABLES + 16,
             FAKE_CODE + FAKE_DEOPT_HANDLER, 0, FAKE_CODE);
    fake_put(jvm, FAKE_NMETHOD + 84, uint32_t, 8, FAKE_CODE + FAKE_OWN_STUBS - FAKE_NMETHOD, tables,
             tables + 24, tables + 48, 7);
    memcpy(jvm->bytes + (FAKE_CODE - FAKE_BASE), fake_code, sizeof(fake_code));
    fake_put(jvm, FAKE_NMETHOD_TABLES, uint64_t, FAKE_OUTER, FAKE_INNER);
    /* The outer method at bytecode 12, and in it the inner one at 31. */
    fake_put(jvm, FAKE_NMETHOD_TABLES + 16, uint8_t, 0xff, 0, 1, 13, 1, 2, 32);
    fake_put(jvm, FAKE_NMETHOD_TABLES + 24, int32_t, -1, 0, FAKE_CALL_END, 4, 0x101, 0);
    fake_put(jvm, FAKE_STUB - 8, uint64_t, 1, fake_text(jvm, "StubRoutines"), FAKE_STUB_CODE,
             FAKE_STUB_CODE + 0x80, 40);
}

static inline void fake_jvm_init(struct fake_jvm *jvm)
{
    *jvm = (struct fake_jvm){{fake_read}, FAKE_TEXTS, {0}};
    fake_tables(jvm);
    fake_put(jvm, FAKE_POOL, uint64_t, FAKE_CLASS, 1, 0, fake_symbol(jvm, "Cart.java"),
             fake_symbol(jvm, "total"), fake_symbol(jvm, "price"));
    fake_put(jvm, FAKE_CLASS + 24, uint64_t, fake_symbol(jvm, "shop/Cart"));
    fake_method(jvm, FAKE_OUTER, 2, 100);
    fake_method(jvm, FAKE_INNER, 3, 150);
    fake_code_cache(jvm);
}

/* The caller frees it. */
static inline struct hotspot fake_jvm_learn(const struct fake_jvm *fake)
{
    struct hotspot jvm = {
        .stage = HOTSPOT_LOADED,
        .symbols.tables[0] = {FAKE_SHAPES, FAKE_SHAPES + 8, FAKE_SHAPES + 16, 0, FAKE_SHAPES + 24}};

    hotspot_advance(&jvm, &fake->memory);
    return jvm;
}
