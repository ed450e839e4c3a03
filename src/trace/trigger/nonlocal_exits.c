#include "trace/trigger/nonlocal_exits.h"

#include "binary/elf/symbols.h"

static const struct escape {
    const char *name;
    enum site_flag flag;
} escapes[] = {
    {"longjmp", SITE_JUMPS},
    {"_longjmp", SITE_JUMPS},
    {"siglongjmp", SITE_JUMPS},
    {"__longjmp_chk", SITE_JUMPS},
    {"__cxa_begin_catch", SITE_CATCHES},
};

static void want_in_file(struct searched_files *files, struct searched_file *file,
                         const struct table *names)
{
    struct table definitions = linkage_definitions(file->object, names);

    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        const struct symbol_definition *definition =
            table_find(&definitions, linkage_key("", escapes[i].name));

        if (!definition || definition->indirect || !searched_file_code(files, file) ||
            !searched_file_may_start_function(file, definition->address))
            continue;

        struct wanted_entry *entry = table_put(&file->entries, definition->address);
        entry->flags |= escapes[i].flag;
        entry->arguments |= escapes[i].flag == SITE_JUMPS;
    }
    table_free(&definitions);
}

void escapes_want(struct searched_files *files)
{
    struct table names = TABLE_OF(bool);

    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        table_put(&names, linkage_key("", escapes[i].name));
    array_each (file, &files->list) {
        if (symbols_mention(file->object, "longjmp") ||
            symbols_mention(file->object, "__cxa_begin_catch"))
            want_in_file(files, file, &names);
    }
    table_free(&names);
}
