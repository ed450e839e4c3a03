#include "trace/events/places.h"

#include "model/catalog.h"

#include <string.h>

struct places places_new(struct trace_context *context)
{
    return (struct places){context, TABLE_OF(bool)};
}

void places_free(struct places *places)
{
    table_free(&places->defined);
}

void places_add(struct places *places, enum frame_kind kind, const char *function, const char *file,
                uint32_t line, struct frame_list *out)
{
    struct epoch *epoch = &places->context->open;
    uint64_t key = hash_bytes(function, strlen(function), (uint64_t)kind << 32 | line);

    if (file)
        key = hash_bytes(file, strlen(file), key);
    if (!epoch->new_places.count)
        table_free(&places->defined);

    bool *is_defined = table_put(&places->defined, key);
    if (!*is_defined)
        *array_add(&epoch->new_places) = (struct place_definition){
            key, kind, text_copy(function), file ? text_copy(file) : NULL, line};
    *is_defined = true;
    *array_add(&out->list) = (struct frame){.address = key, .kind = kind};
}

void places_add_gap(struct places *places, struct frame_list *out)
{
    if (!out->list.count || out->list.items[out->list.count - 1].kind != FRAME_GAP)
        places_add(places, FRAME_GAP, SKIPPED_FRAME, NULL, 0, out);
    out->has_gap = true;
}
