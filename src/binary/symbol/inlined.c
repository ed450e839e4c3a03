#include "binary/symbol/inlined.h"

#include "binary/symbol/dwarf_file.h"
#include "binary/symbol/name.h"

#include <dwarf.h>
#include <string.h>

/* Each name that is examined may have to be demangled. */
#define MAX_EXAMINED (1U << 18)

struct inlined_walk {
    const struct inlined_search *search;
    struct debug_info info;
    Dwarf_Off last_offset;
    uint64_t steps_left;
    unsigned examined;
    bool traceless;
    char *caller;
};

static bool is_wanted(struct inlined_walk *walk, Dwarf_Die *entry)
{
    const struct inlined_search *search = walk->search;
    const char *name = debug_info_text(&walk->info, entry, DW_AT_name), *symbol;

    if (!name || !memmem(name, strnlen(name, NAME_MAX_BYTES), search->word, strlen(search->word)) ||
        ++walk->examined > MAX_EXAMINED)
        return false;
    symbol = debug_info_text(&walk->info, entry, DW_AT_linkage_name);
    return search->is_wanted(name, symbol && name_is_mangled(symbol) ? symbol : NULL,
                             search->context);
}

static char *name_of(const struct inlined_walk *walk, Dwarf_Die *function)
{
    const char *name = debug_info_function(&walk->info, function);

    return name_readable(name ? name : "");
}

static void search_children(struct inlined_walk *walk, Dwarf_Die *parent, Dwarf_Die *function,
                            int depth)
{
    Dwarf_Die entry;

    if (depth == DWARF_MAX_DEPTH || dwarf_child(parent, &entry))
        return;
    do {
        int tag = dwarf_tag(&entry);

        /* A sibling link that points into the children would have them visited again. */
        if (dwarf_dieoffset(&entry) <= walk->last_offset || !walk->steps_left)
            return;
        walk->last_offset = dwarf_dieoffset(&entry);
        walk->steps_left--;
        /* Where a function was split, its halves seem to be inlined into itself. */
        if (tag == DW_TAG_inlined_subroutine && function && is_wanted(walk, &entry) &&
            !is_wanted(walk, function))
            walk->caller = name_of(walk, function);
        else if (tag == DW_TAG_subprogram && walk->search->traceless_too &&
                 dwarf_hasattr(&entry, DW_AT_inline) && is_wanted(walk, &entry))
            walk->traceless = true;
        else
            search_children(walk, &entry, tag == DW_TAG_subprogram ? &entry : function, depth + 1);
    } while (!walk->caller && dwarf_siblingof(&entry, &entry) == 0);
}

static bool mentions(const Elf_Data *data, const char *word)
{
    return data && data->d_buf && memmem(data->d_buf, data->d_size, word, strlen(word));
}

static void search_units(struct inlined_walk *walk)
{
    const char *word = walk->search->word;
    Dwarf_CU *unit = NULL;
    Dwarf_Die entry;

    if (!mentions(walk->info.main.strings, word) && !mentions(walk->info.main.entries, word) &&
        !mentions(walk->info.shared.strings, word) && !mentions(walk->info.shared.entries, word))
        return;
    walk->steps_left = walk->info.main.size;
    for (unsigned seen = 0;
         !walk->caller && seen < DWARF_MAX_UNITS &&
         dwarf_get_units(walk->info.main.dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;
         seen++)
        if (entry.addr)
            search_children(walk, &entry, NULL, 0);
}

char *inlined_find_caller(struct object *file, struct debug_store *store,
                          const struct inlined_search *search)
{
    Elf *elf = object_elf(file);
    uint64_t bytes = section_size(section_named(elf, ".debug_info"));
    struct inlined_walk walk = {.search = search};

    elf_end(elf);
    if (!bytes || bytes > search->max_bytes)
        return NULL;
    debug_info_open(&walk.info, file, store);
    if (walk.info.main.dwarf)
        search_units(&walk);
    debug_info_close(&walk.info);
    return walk.caller || !walk.traceless ? walk.caller : text_copy("");
}
