#include "runtime/hotspot/nmethod.h"

#include "runtime/hotspot/stream.h"

#include <stdlib.h>

#define LARGEST_TABLES (4U << 20)

bool nmethod_read(const struct hotspot *jvm, const struct hotspot_walker *walker,
                  struct nmethod *out)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t blob = walker->state.blob;
    uint64_t start = blob + hotspot_walker_field(walker, jvm->offsets.nmethod_metadata, 4);
    uint64_t scopes = hotspot_walker_field(walker, jvm->offsets.nmethod_scopes, 8) - start;
    uint64_t pcs = blob + hotspot_walker_field(walker, layout->nmethod_pcs, 4) - start;
    uint64_t size = blob + hotspot_walker_field(walker, layout->nmethod_pcs_end, 4) - start;
    uint64_t code = hotspot_walker_field(walker, layout->blob_code_start, 8);

    if (scopes > pcs || pcs > size || size > LARGEST_TABLES)
        return false;
    *out = (struct nmethod){
        .method = hotspot_walker_field(walker, jvm->offsets.nmethod_method, 8),
        .code_start = code,
        .frame_complete = code + hotspot_walker_field(walker, layout->blob_frame_complete, 4),
        .tables = memory_new(size + 1, 1),
        .scopes = (uint32_t)scopes,
        .pcs = (uint32_t)pcs,
        .size = (uint32_t)size,
    };
    if (walker->memory->read(walker->memory, start, out->tables, size))
        return true;
    nmethod_free(out);
    return false;
}

static int32_t pc_field(const struct hotspot *jvm, const struct nmethod *nmethod, size_t index,
                        uint16_t offset)
{
    int32_t value;

    memcpy(&value, nmethod->tables + nmethod->pcs + index * jvm->offsets.pc_bytes + offset,
           sizeof(value));
    return value;
}

uint32_t nmethod_scope_at(const struct hotspot *jvm, const struct nmethod *nmethod,
                          uint64_t address, bool is_interrupted)
{
    size_t count = (nmethod->size - nmethod->pcs) / jvm->offsets.pc_bytes, low = 0;
    int64_t wanted = (int64_t)(address - nmethod->code_start + is_interrupted);

    if (is_interrupted && address < nmethod->frame_complete)
        return 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (pc_field(jvm, nmethod, middle, jvm->offsets.pc_offset) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? (uint32_t)pc_field(jvm, nmethod, low, jvm->offsets.pc_scope) : 0;
}

bool nmethod_scope_read(const struct hotspot *jvm, const struct nmethod *nmethod, uint32_t scope,
                        struct nmethod_scope *out)
{
    struct cursor cursor = {nmethod->tables + nmethod->scopes, nmethod->tables + nmethod->pcs,
                            false};

    cursor_skip(&cursor, scope);
    out->caller = stream_number(&cursor, jvm->version);

    /* Both are written plus one. An index of -1 stands for the method's entry. */
    uint32_t method = stream_number(&cursor, jvm->version) - 1;
    uint32_t index = stream_number(&cursor, jvm->version);
    /* A caller is written before the scopes that are inlined into it, so a chain must end. */
    if (cursor.failed || method >= nmethod->scopes / 8 || out->caller >= scope)
        return false;
    out->index = index ? index - 1 : 0;
    memcpy(&out->method, nmethod->tables + 8ULL * method, sizeof(out->method));
    return true;
}

void nmethod_free(struct nmethod *nmethod)
{
    free(nmethod->tables);
    nmethod->tables = NULL;
}
