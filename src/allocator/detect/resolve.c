#include "allocator/detect/resolve.h"

#include "allocator/allocators.h"
#include "allocator/detect/inlining.h"

struct resolver {
    size_t file;
    struct table definitions; /* of that file */
    /* For each name that an earlier file exports, whether it may be a wrapper, each of whose calls
     * would then trap twice. */
    struct table exports;
    struct entry_bindings bindings;
};

static struct table wanted_names(void)
{
    struct table wanted = TABLE_OF(bool);

    allocators_each (allocator) {
        variants_each (variant, allocator) {
            table_put(&wanted, linkage_key(variant->prefix, variant->marker));
            entry_points_each (entry, variant)
                table_put(&wanted, linkage_key(variant->prefix, entry->name));
        }
    }
    return wanted;
}

static bool has_marker(const struct table *definitions, const struct allocator_variant *variant)
{
    const struct symbol_definition *marker =
        table_find(definitions, linkage_key(variant->prefix, variant->marker));
    const struct symbol_definition *standard = table_find(definitions, linkage_key("", "malloc"));

    if (marker && variant->marker_rule == MARKER_IS_MALLOC)
        return standard && standard->address == marker->address;
    return marker && (marker->global || variant->marker_rule != MARKER_GLOBAL);
}

/* Returns false if an earlier variant has the C functions with this one's prefix. */
static bool claim_prefix(struct table *claimed, const struct allocator_variant *variant)
{
    size_t before = claimed->count;

    if (variant->entry_lists[0] != c_entry_points)
        return true;
    table_put(claimed, linkage_key(variant->prefix, "malloc"));
    return claimed->count > before;
}

/* RTLD_DEEPBIND, dlmopen and names like __libc_malloc all lead past an earlier definition, so a
 * known allocator's hidden functions are bound too. */
static void bind_variant(struct resolver *resolver, const struct allocator *allocator,
                         const struct allocator_variant *variant)
{
    entry_points_each (entry, variant) {
        uint64_t name = linkage_key(variant->prefix, entry->name);
        const struct symbol_definition *definition = table_find(&resolver->definitions, name);
        if (!definition)
            continue;

        /* A definition that is not exported serves its own file, whatever the others define. */
        const bool *may_forward =
            definition->exported ? table_find(&resolver->exports, name) : NULL;
        if (!may_forward || (allocator != &unknown_allocator && !*may_forward))
            *array_add(&resolver->bindings.list) = (struct entry_binding){
                resolver->file, allocator, entry, name, *definition, may_forward != NULL};
    }
}

/* Returns whether the file holds an allocator that is not known. */
static bool bind_allocators(struct resolver *resolver)
{
    struct table claimed = TABLE_OF(bool);
    bool holds_unknown = false;

    allocators_each (allocator) {
        variants_each (variant, allocator) {
            if (!has_marker(&resolver->definitions, variant) || !claim_prefix(&claimed, variant))
                continue;
            bind_variant(resolver, allocator, variant);
            holds_unknown |= allocator == &unknown_allocator;
        }
    }
    table_free(&claimed);
    return holds_unknown;
}

static void bind_slow_paths(struct resolver *resolver, const struct object *object)
{
    struct table paths = inlining_find_slow_paths(object);

    table_each (slot, &paths) {
        const struct slow_path *path = table_value(&paths, slot);

        *array_add(&resolver->bindings.list) =
            (struct entry_binding){.file = resolver->file,
                                   .allocator = path->allocator,
                                   .entry = path->entry,
                                   .definition.address = table_key(&paths, slot)};
    }
    table_free(&paths);
}

static void note_exports(struct resolver *resolver, bool may_forward)
{
    table_each (slot, &resolver->definitions) {
        const struct symbol_definition *definition = table_value(&resolver->definitions, slot);
        uint64_t name = table_key(&resolver->definitions, slot);

        if (definition->exported && !table_find(&resolver->exports, name))
            *(bool *)table_put(&resolver->exports, name) = may_forward;
    }
}

struct entry_bindings resolve_entry_points(struct object *const *objects, size_t count)
{
    struct resolver resolver = {.exports = TABLE_OF(bool)};
    struct table wanted = wanted_names();

    for (; resolver.file < count; resolver.file++) {
        resolver.definitions = linkage_definitions(objects[resolver.file], &wanted);
        note_exports(&resolver, bind_allocators(&resolver));
        bind_slow_paths(&resolver, objects[resolver.file]);
        table_free(&resolver.definitions);
    }
    table_free(&resolver.exports);
    table_free(&wanted);
    return resolver.bindings;
}
