#include "allocator/resolve.h"

#include "allocator/inlining.h"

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
    const struct symbol_definition *marker =
        table_find(definitions, linkage_key(allocator->prefix, allocator->marker));
    const struct symbol_definition *standard = table_find(definitions, linkage_key("", "malloc"));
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

static bool is_known(const struct allocator *allocator)
{
    return strcmp(allocator->name, UNKNOWN_ALLOCATOR) != 0;
}

/* A name that an earlier file exports. */
struct hider {
    bool may_forward; /* it may be a wrapper, each of whose calls would then trap twice */
};

/* RTLD_DEEPBIND, dlmopen and names like __libc_malloc all lead past an earlier definition, so a
 * known allocator's hidden functions are bound too. */
static void bind_allocator(const struct table *definitions, const struct table *hiders, size_t file,
                           const struct allocator *allocator, struct bindings *out)
{
    for (size_t i = 0; i < entry_point_count; i++) {
        const struct entry_point *entry = &entry_points[i];
        uint64_t name = linkage_key(allocator->prefix, entry->name);
        const struct symbol_definition *definition = table_find(definitions, name);
        if (!definition || !(entry->family & allocator->families))
            continue;
        /* A definition that is not exported serves its own file, whatever the others define. */
        const struct hider *hider = definition->exported ? table_find(hiders, name) : NULL;
        if (!hider || (is_known(allocator) && !hider->may_forward))
            *array_add(&out->list) =
                (struct binding){file, allocator, entry, name, *definition, hider != NULL};
    }
}

struct bindings resolve_entry_points(struct object *const *objects, size_t count)
{
    struct bindings bindings = {0};
    struct table wanted = wanted_names();
    struct table hiders = TABLE_OF(struct hider);
    for (size_t file = 0; file < count; file++) {
        struct table definitions = linkage_definitions(objects[file], &wanted);
        bool may_forward = false;
        for (size_t i = 0; i < allocator_count; i++) {
            if (!holds(&definitions, &allocators[i]))
                continue;
            bind_allocator(&definitions, &hiders, file, &allocators[i], &bindings);
            may_forward |= !is_known(&allocators[i]);
        }
        inlining_bind(objects[file], file, &bindings);
        table_each (slot, &definitions) {
            uint64_t name = table_key(&definitions, slot);
            if (((const struct symbol_definition *)table_value(&definitions, slot))->exported &&
                !table_find(&hiders, name))
                *(struct hider *)table_put(&hiders, name) = (struct hider){may_forward};
        }
        table_free(&definitions);
    }
    table_free(&hiders);
    table_free(&wanted);
    return bindings;
}
