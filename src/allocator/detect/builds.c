#include "allocator/detect/builds.h"

#include "allocator/allocators.h"

static struct table wanted_names(void)
{
    struct table wanted = TABLE_OF(bool);

    allocators_each (allocator) {
        variants_each (variant, allocator)
            texts_each (name, allocator->examined_functions)
                table_put(&wanted, linkage_key(variant->prefix, *name));
        texts_each (name, allocator->failure_handlers)
            table_put(&wanted, linkage_key("", *name));
    }
    return wanted;
}

struct allocator_build build_examine(const struct object *object, struct code *code)
{
    struct allocator_build build = {.rules = TABLE_OF(enum size_rule), .handlers = TABLE_OF(bool)};
    struct table wanted = wanted_names();
    struct examined_file file = {object, code, linkage_definitions(object, &wanted)};

    allocators_each (allocator) {
        struct build_sizing sizing =
            allocator->recognise ? allocator->recognise(&file) : UNRECOGNISED_BUILD;

        /* A file's exits have room for one variable, so a second allocator goes without. */
        if (!sizing.variable || !build.variable) {
            *(enum size_rule *)table_put(&build.rules, (uintptr_t)allocator) = sizing.rule;
            build.variable |= sizing.variable;
        }
        texts_each (name, allocator->failure_handlers) {
            const struct symbol_definition *handler = examined_symbol(&file, "", *name);

            if (handler)
                table_put(&build.handlers, handler->address);
        }
    }
    table_free(&file.definitions);
    table_free(&wanted);
    return build;
}

void build_free(struct allocator_build *build)
{
    table_free(&build->rules);
    table_free(&build->handlers);
}

enum size_rule build_size_rule(const struct allocator_build *build,
                               const struct allocator *allocator)
{
    const enum size_rule *rule = table_find(&build->rules, (uintptr_t)allocator);

    return rule ? *rule : SIZE_REQUESTED;
}
