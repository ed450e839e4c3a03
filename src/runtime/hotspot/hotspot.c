#include "runtime/hotspot/hotspot.h"

#define LARGEST_CODE_CACHE (1ULL << 32)
/* The one bit that the tables of 21 do not give. */
#define CONST_IS_HIDDEN_21 (1 << 12)

struct offset_row {
    const char *name;
    size_t place;     /* in struct hotspot */
    bool is_in_block; /* it is to count from the `HeapBlock` */
    unsigned version; /* that alone has it, or 0 */
};

#define SHARED(field) offsetof(struct hotspot, layout.field)
#define OWN(field) offsetof(struct hotspot, offsets.field)

static const struct offset_row offset_rows[] = {
    {"HeapBlock", SHARED(block_bytes), false, 0},
    {"HeapBlock::Header::_used", SHARED(block_used), false, 0},
    {"CodeBlob", SHARED(blob_end), true, 0},
    {"CodeBlob::_name", SHARED(blob_name), true, 0},
    {"CodeBlob::_header_size", SHARED(blob_header_size), true, 0},
    {"CodeBlob::_frame_complete_offset", SHARED(blob_frame_complete), true, 0},
    {"CodeBlob::_frame_size", SHARED(blob_frame_words), true, 0},
    {"CodeBlob::_code_begin", SHARED(blob_code_start), true, 0},
    {"CodeBlob::_code_end", SHARED(blob_code_end), true, 0},
    {"CompiledMethod::_method", OWN(nmethod_method), true, 0},
    {"CompiledMethod::_scopes_data_begin", OWN(nmethod_scopes), true, 0},
    {"CompiledMethod::_deopt_handler_begin", SHARED(nmethod_deopt_handler), true, 0},
    {"CompiledMethod::_deopt_mh_handler_begin", SHARED(nmethod_deopt_handle_handler), true, 0},
    {"nmethod", SHARED(nmethod_end), true, 0},
    {"nmethod::_verified_entry_point", SHARED(nmethod_verified_entry), true, 0},
    {"nmethod::_orig_pc_offset", SHARED(nmethod_original_pc), true, 0},
    {"nmethod::_stub_offset", SHARED(nmethod_stubs), true, 0},
    {"nmethod::_metadata_offset", OWN(nmethod_metadata), true, 0},
    {"nmethod::_scopes_pcs_offset", SHARED(nmethod_pcs), true, 0},
    {"nmethod::_dependencies_offset", SHARED(nmethod_pcs_end), true, 0},
    {"nmethod::_compile_id", SHARED(nmethod_compile_id), true, 0},
    {"PcDesc", OWN(pc_bytes), false, 0},
    {"PcDesc::_pc_offset", OWN(pc_offset), false, 0},
    {"PcDesc::_scope_decode_offset", OWN(pc_scope), false, 0},
    {"Method::_constMethod", SHARED(method_const), false, 0},
    {"Method::_flags", OWN(method_flags), false, 17},
    {"Method::_hidden", OWN(method_is_hidden), false, 17},
    {"ConstMethod", SHARED(const_end), false, 0},
    {"ConstMethod::_constants", SHARED(const_pool), false, 0},
    {"ConstMethod::_constMethod_size", OWN(const_words), false, 0},
    {"ConstMethod::_code_size", SHARED(const_code_size), false, 0},
    {"ConstMethod::_name_index", SHARED(const_name), false, 0},
    {"ConstMethod::_flags", OWN(const_flags), false, 17},
    {"ConstMethod::_flags._flags", OWN(const_flags), false, 21},
    {"ConstMethod::_has_linenumber_table", OWN(has_lines), false, 17},
    {"ConstMethodFlags::_misc_has_linenumber_table", OWN(has_lines), false, 21},
    {"ConstantPool", OWN(pool_end), false, 0},
    {"ConstantPool::_pool_holder", SHARED(pool_holder), false, 0},
    {"ConstantPool::_source_file_name_index", OWN(pool_source_file), false, 0},
    {"Klass::_name", SHARED(class_name), false, 0},
    {"Symbol::_hash_and_refcount", SHARED(symbol_hash), false, 0},
    {"Symbol::_length", SHARED(symbol_length), false, 0},
    {"Symbol::_body", SHARED(symbol_text), false, 0},
};

struct learning {
    struct hotspot *jvm;
    const struct runtime_memory *memory;
};

static uint64_t offset_of(const struct learning *learning, const char *name)
{
    return vm_structs_get(&learning->jvm->structs, name);
}

/* `base` is 0 for a static field. */
static uint64_t word_of(const struct learning *learning, uint64_t base, const char *name)
{
    return runtime_word(learning->memory, base + offset_of(learning, name));
}

static uint32_t int_of(const struct learning *learning, uint64_t base, const char *name)
{
    return runtime_half_word(learning->memory, base + offset_of(learning, name));
}

static bool take_offsets(struct hotspot *jvm)
{
    if (jvm->version != 17 && jvm->version != 21)
        return false;
    for (const struct offset_row *row = offset_rows; row < offset_rows + COUNT_OF(offset_rows);
         row++) {
        uint64_t value, base = row->is_in_block ? jvm->layout.block_bytes : 0;

        if (row->version && row->version != jvm->version)
            continue;
        if (!vm_structs_find(&jvm->structs, row->name, &value) ||
            value >= HOTSPOT_HEADER_BYTES - base)
            return false;
        *(uint16_t *)((char *)jvm + row->place) = (uint16_t)(value + base);
    }
    jvm->offsets.const_is_hidden = jvm->version == 21 ? CONST_IS_HIDDEN_21 : 0;
    return jvm->offsets.pc_offset + 4 <= jvm->offsets.pc_bytes &&
           jvm->offsets.pc_scope + 4 <= jvm->offsets.pc_bytes;
}

static void read_structs(const struct learning *learning)
{
    vm_structs_free(&learning->jvm->structs);
    learning->jvm->structs = vm_structs_read(&learning->jvm->symbols, learning->memory);
}

static enum hotspot_stage find_code_cache(const struct learning *learning)
{
    struct hotspot *jvm = learning->jvm;

    if (!offset_of(learning, "CodeCache::_heaps") && !offset_of(learning, "CodeCache::_heap"))
        read_structs(learning);
    /* Up to 8, the code cache has one heap and no bounds. */
    if (!word_of(learning, 0, "CodeCache::_high_bound") &&
        !word_of(learning, 0, "CodeCache::_heap"))
        return HOTSPOT_LOADED;
    /* The tables may have been read while they were being filled in. */
    read_structs(learning);
    jvm->version = int_of(learning, 0, "Abstract_VM_Version::_vm_major_version");
    jvm->layout.code_start = word_of(learning, 0, "CodeCache::_low_bound");
    jvm->layout.code_bytes =
        word_of(learning, 0, "CodeCache::_high_bound") - jvm->layout.code_start;
    return take_offsets(jvm) && jvm->layout.code_bytes < LARGEST_CODE_CACHE ? HOTSPOT_STARTING
                                                                            : HOTSPOT_UNKNOWN;
}

static bool take_code_heaps(const struct learning *learning)
{
    struct hotspot_layout *layout = &learning->jvm->layout;
    uint64_t list = word_of(learning, 0, "CodeCache::_heaps");
    uint64_t items = word_of(learning, list, "GrowableArray<int>::_data");
    uint32_t count = int_of(learning, list, "GrowableArrayBase::_len");

    if (!count || count > HOTSPOT_CODE_HEAPS)
        return false;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t heap = runtime_word(learning->memory, items + 8 * i);
        uint64_t space = heap + offset_of(learning, "CodeHeap::_memory");
        uint64_t map = heap + offset_of(learning, "CodeHeap::_segmap");
        uint64_t start = word_of(learning, space, "VirtualSpace::_low");

        layout->heaps[i] = (struct hotspot_code_heap){
            start, word_of(learning, space, "VirtualSpace::_high_boundary") - start,
            word_of(learning, map, "VirtualSpace::_low")};
        layout->segment_shift = (uint16_t)int_of(learning, heap, "CodeHeap::_log2_segment_size");
    }
    return true;
}

static void take_java_heap(const struct learning *learning)
{
    uint64_t region = word_of(learning, 0, "Universe::_collectedHeap") +
                      offset_of(learning, "CollectedHeap::_reserved");

    learning->jvm->layout.heap_start = word_of(learning, region, "MemRegion::_start");
    learning->jvm->layout.heap_bytes = 8 * word_of(learning, region, "MemRegion::_word_size");
}

/* The interpreter is the last of these to be made, and then gives back the room that it has left.
 */
static enum hotspot_stage find_interpreter(const struct learning *learning)
{
    struct hotspot_layout *layout = &learning->jvm->layout;
    uint64_t queue = word_of(learning, 0, "AbstractInterpreter::_code");
    uint32_t bytes = int_of(learning, queue, "StubQueue::_queue_end");

    if (!bytes || bytes != int_of(learning, queue, "StubQueue::_buffer_limit"))
        return HOTSPOT_STARTING;
    layout->interpreter_start = word_of(learning, queue, "StubQueue::_stub_buffer");
    layout->interpreter_bytes = bytes;
    layout->archive_start = word_of(learning, 0, "MetaspaceObj::_shared_metaspace_base");
    layout->archive_bytes =
        word_of(learning, 0, "MetaspaceObj::_shared_metaspace_top") - layout->archive_start;
    take_java_heap(learning);
    layout->call_stub_return = word_of(learning, 0, "StubRoutines::_call_stub_return_address");
    return layout->call_stub_return && take_code_heaps(learning) ? HOTSPOT_RUNNING
                                                                 : HOTSPOT_UNKNOWN;
}

bool hotspot_recognise(struct loaded_file file, struct hotspot *out)
{
    *out = (struct hotspot){0};
    if (vm_symbols_find(file, &out->symbols))
        out->stage = HOTSPOT_LOADED;
    return out->stage;
}

void hotspot_advance(struct hotspot *jvm, const struct runtime_memory *memory)
{
    struct learning learning = {jvm, memory};

    if (!hotspot_is_awaited(jvm))
        return;
    if (jvm->stage == HOTSPOT_LOADED)
        jvm->stage = find_code_cache(&learning);
    if (jvm->stage == HOTSPOT_STARTING)
        jvm->stage = find_interpreter(&learning);
    if (jvm->stage == HOTSPOT_UNKNOWN) {
        jvm->layout = (struct hotspot_layout){0};
        jvm->keeps_frame_pointer = vm_structs_flag(&jvm->structs, memory, "PreserveFramePointer");
    }
    if (!hotspot_is_awaited(jvm))
        vm_structs_free(&jvm->structs);
}

void hotspot_free(struct hotspot *jvm)
{
    vm_structs_free(&jvm->structs);
}
