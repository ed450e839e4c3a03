#include "trace/trigger/mallctl.h"

#include "allocator/jemalloc/jemalloc.h"
#include "allocator/jemalloc/mibs.h"
#include "binary/elf/symbols.h"

#define AS_CONTROL_TEXT(name, text) text,

static const struct form {
    const char *name;
    enum site_flag flag;
    unsigned arguments;
} forms[] = {
    {"mallctl", SITE_MALLCTL, 5},
    {"mallctlbymib", SITE_MALLCTL_BY_MIB, 6},
};

/* `hidden` has the names that earlier files export. */
static void want_in_file(struct searched_files *files, struct searched_file *file,
                         const struct form *form, struct table *hidden)
{
    struct table wanted = TABLE_OF(bool);

    texts_each (prefix, JEMALLOC_PREFIXES)
        table_put(&wanted, linkage_key(*prefix, form->name));

    struct table definitions = linkage_definitions(file->object, &wanted);

    table_each (slot, &definitions) {
        const struct symbol_definition *definition = table_value(&definitions, slot);
        uint64_t name = table_key(&definitions, slot);
        bool is_hidden = definition->exported && table_find(hidden, name);

        if (definition->exported)
            table_put(hidden, name);
        if (is_hidden || definition->indirect || !searched_file_code(files, file) ||
            !searched_file_starts_function(file, definition->address))
            continue;

        struct wanted_entry *entry = table_put(&file->entries, definition->address);

        if (!entry->flags)
            entry->flags = form->flag;
        entry->arguments |= (1U << form->arguments) - 1;
    }
    table_free(&definitions);
    table_free(&wanted);
}

void mallctl_want(struct searched_files *files)
{
    struct table hidden = TABLE_OF(bool);

    array_each (file, &files->list) {
        if (!symbols_mention(file->object, "mallctl"))
            continue;
        for (size_t i = 0; i < COUNT_OF(forms); i++)
            want_in_file(files, file, &forms[i], &hidden);
    }
    table_free(&hidden);
}

struct mib_names *mallctl_name_mibs(struct searched_file *file)
{
    static const char *const controls[] = {CONTROLS(AS_CONTROL_TEXT)};
    struct mib_names *names = NULL;
    bool was_read = false;

    table_each (slot, &file->places) {
        struct trigger_place *place = table_value(&file->places, slot);

        if (!(place->site.flags & SITE_MALLCTL_BY_MIB))
            continue;
        if (!was_read && !(names = mib_names_read(file->object, file->code)))
            log_line("cannot find jemalloc's names in %s: calls of mallctlbymib will have only "
                     "numbers, and take no snapshots",
                     object_shown_name(file->object));
        was_read = true;
        for (size_t i = 0; i < COUNT_OF(controls); i++)
            place->site.mibs[i] = mib_start_of(names, controls[i]);
    }
    return names;
}
