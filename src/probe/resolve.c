#include "resolve.h"

#include <string.h>

static struct table wanted_names(void)
{
    struct table wanted = TABLE_OF(bool);
    for (const struct allocator *row = allocators; row < allocators + allocator_count; row++) {
        table_put(&wanted, linkage_key(row->prefix, row->marker));
        for (size_t i = 0; i < entry_point_count; i++)
            if (entry_points[i].family & row->families)
                table_put(&wanted, linkage_key(row->prefix, entry_points[i].name));
    }
    return wanted;
}

static bool has_marker(const struct table *definitions, const struct allocator *allocator)
{
    const struct definition *marker =
        table_find(definitions, linkage_key(allocator->prefix, allocator->marker));
    const struct definition *standard = table_find(definitions, linkage_key("", "malloc"));
    if (marker && allocator->marking == MARKER_IS_MALLOC)
        return standard && standard->address == marker->address;
    return marker && (marker->global || allocator->marking != MARKER_GLOBAL);
}

static bool holds(const struct table *definitions, const struct allocator *allocator)
{
    for (const struct allocator *earlier = allocators; earlier < allocator; earlier++)
        if ((earlier->families & allocator->families & FAMILY_C) &&
            strcmp(earlier->prefix, allocator->prefix) == 0 && has_marker(definitions, earlier))
            return false;
    return has_marker(definitions, allocator);
}

static void bind_allocator(const struct table *definitions, const struct table *hidden, size_t file,
                           const struct allocator *allocator, struct bindings *out)
{
    for (size_t i = 0; i < entry_point_count; i++) {
        const struct entry_point *entry = &entry_points[i];
        uint64_t name = linkage_key(allocator->prefix, entry->name);
        const struct definition *definition = table_find(definitions, name);
        if (!definition || !(entry->family & allocator->families))
            continue;
        /* A definition that is not exported serves its own file, whatever the others define. */
        if (!definition->exported || !table_find(hidden, name))
            *array_add(&out->list) =
                (struct binding){file, allocator, entry, name, *definition, false};
    }
}

struct bindings resolve_entry_points(struct object *const *objects, size_t count)
{
    struct bindings bindings = {0};
    struct table wanted = wanted_names();
    struct table hidden = TABLE_OF(bool);
    for (size_t file = 0; file < count; file++) {
        struct table definitions = linkage_definitions(objects[file], &wanted);
        for (size_t i = 0; i < allocator_count; i++)
            if (holds(&definitions, &allocators[i]))
                bind_allocator(&definitions, &hidden, file, &allocators[i], &bindings);
        table_each (slot, &definitions)
            if (((const struct definition *)table_value(&definitions, slot))->exported)
                table_put(&hidden, table_key(&definitions, slot));
        table_free(&definitions);
    }
    table_free(&hidden);
    table_free(&wanted);
    return bindings;
}
