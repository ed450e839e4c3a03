#include "trace/trigger/sites.h"

#include "binary/arch/calling_convention.h"
#include "binary/code/ends.h"
#include "binary/code/entry.h"

#include <errno.h>

/* The copies of a function can all lead into the same large code. */
#define MAX_VISITED (4U << 20)

struct placing {
    struct searched_files *files;
    struct searched_file *file;
    struct table barriers; /* the addresses past which no probe may move, as keys */
    uint32_t warned;       /* a bit for each trigger */
    size_t visited;
    struct error *error;
};

static uint8_t register_of(const struct wanted_entry *entry, unsigned argument)
{
    return entry->is_go ? go_argument_register(argument) : argument_register(argument);
}

static struct operand operand_of(const struct wanted_entry *entry, const struct entry_site *site,
                                 unsigned argument)
{
    uint8_t original = register_of(entry, argument);

    if (original == NO_ARGUMENT)
        return entry->is_go ? (struct operand){0} : stack_argument(argument);
    if (site->holders[original] == NO_REGISTER)
        return (struct operand){0};
    return (struct operand){.kind = OPERAND_REGISTER, .base = site->holders[original], .size = 8};
}

/* What is probed unasked must not keep the rest from working. An escape that is not seen as it
 * happens is found at the thread's next probe. */
static int refuse(const struct placing *placing, const struct wanted_entry *entry,
                  const char *cause)
{
    if (!entry->triggers) {
        if (entry->flags & MALLCTL_SITES)
            log_line("calls of mallctl in %s will not be seen: %s",
                     object_shown_name(placing->file->object), cause);
        return 0;
    }
    return trigger_refuse(
        &placing->files->search->triggers->list.items[__builtin_ctz(entry->triggers)],
        placing->error, -ENOTSUP, "name a function that calls it, or one that it calls", "%s",
        cause);
}

/* Gives the address of its place. */
static int place_entry(struct placing *placing, uint64_t address, const struct wanted_entry *entry,
                       uint64_t *placed)
{
    struct code *code = placing->file->code;
    bool cheapest = !placing->files->search->no_moves;
    struct trigger_place *place;
    struct entry_site site;
    uint32_t needed = 0;

    for (unsigned i = 0; i < MAX_OPERANDS; i++)
        if ((entry->arguments >> i & 1) && register_of(entry, i) != NO_ARGUMENT)
            needed |= 1U << register_of(entry, i);
    if (entry->is_go)
        address = entry_after_go_stack_check(code, address);
    if (!entry_find(code, &placing->barriers, cheapest, address, needed, &site) ||
        !(place = searched_file_place(placing->file, site.address)))
        return refuse(placing, entry, "the kernel cannot probe its first instruction");
    if (place->site.flags & SITE_USDT)
        return refuse(placing, entry, "its first instruction is a USDT probe that is used too");

    *placed = site.address;
    place->site.triggers |= entry->triggers;
    place->site.flags |= entry->flags | (site.stepped ? SITE_SINGLE_STEPPED : 0) |
                         (site.has_frame_pointer ? SITE_HAS_FRAME_POINTER : 0);
    place->site.frame_bytes = site.frame_bytes;
    for (unsigned i = 0; i < MAX_OPERANDS; i++)
        place->site.operands[i] = operand_of(entry, &site, i);
    return 0;
}

static void note_spans(struct trigger_site *site, uint64_t address, const struct exits *exits)
{
    uint32_t count = 0;

    if (exits->gap || exits->functions.count > MAX_SPANS)
        return;
    array_each (function, &exits->functions) {
        int64_t start = (int64_t)((*function)->start - address),
                end = (int64_t)((*function)->end - address);

        if (start < INT32_MIN || end > INT32_MAX)
            return;
        site->spans[count++] = (struct code_span){(int32_t)start, (int32_t)end};
    }
    site->span_count = count;
}

static void place_returns(struct placing *placing, uint64_t address, uint64_t placed,
                          const struct wanted_entry *entry)
{
    const struct table none = TABLE_OF(bool);
    struct takeovers takeovers = {&none, &none, &none, &placing->file->parts, false};
    struct exits exits = {.gap = "it has too much code"};

    if (placing->visited < MAX_VISITED)
        exits = exits_find(placing->file->code, address, &takeovers);
    placing->visited += exits.reached.count;
    array_each (point, &exits.returns) {
        struct trigger_place *place = searched_file_place(placing->file, point->address);

        if (!place)
            continue;
        place->site.flags |= SITE_RETURNS | (point->stepped ? SITE_SINGLE_STEPPED : 0);
        place->site.frame_bytes = (uint64_t)point->frame_bytes;
    }
    note_spans(&searched_file_place(placing->file, placed)->site, placed, &exits);
    exits_free(&exits);
    if (!exits.gap)
        return;
    array_each (trigger, &placing->files->search->triggers->list)
        if (entry->ending & ~placing->warned & trigger_bit(placing->files, trigger))
            trigger_log(trigger,
                        "%s, so some calls may be seen to end only at their thread's next probe",
                        exits.gap);
    placing->warned |= entry->ending;
}

/* Unless each way out is found, a call is recorded at its entry and has no result. */
static void place_mallctl_ends(struct placing *placing, uint64_t address, uint64_t placed)
{
    const struct table none = TABLE_OF(bool);
    struct takeovers takeovers = {&none, &none, &none, NULL, true};
    struct table entries = TABLE_OF(bool);
    struct end_search search = {.entries = &entries,
                                .placed = &none,
                                .result_is_int = true,
                                .no_moves = placing->files->search->no_moves};
    struct exits exits = exits_find(placing->file->code, address, &takeovers);

    table_put(&entries, placed);

    struct end_sites ends = ends_choose(&exits, &search);
    if (!exits.gap && !ends.gap) {
        array_each (end, &ends.list) {
            struct trigger_place *place = searched_file_place(placing->file, end->address);

            if (!place)
                continue;
            place->site.flags |= SITE_MALLCTL_RETURNS | (end->stepped ? SITE_SINGLE_STEPPED : 0);
            place->site.end = end->end;
        }
        searched_file_place(placing->file, placed)->site.flags |= SITE_RESULT_FOLLOWS;
    }
    array_free(&ends.list);
    table_free(&entries);
    exits_free(&exits);
}

int sites_place(struct searched_files *files, struct searched_file *file, struct error *error)
{
    struct placing placing = {files, file, TABLE_OF(bool), .error = error};
    int result = 0;

    table_each (slot, &file->places)
        table_put(&placing.barriers, table_key(&file->places, slot));
    table_each (slot, &file->entries)
        table_put(&placing.barriers, table_key(&file->entries, slot));
    table_each (slot, &file->entries) {
        const struct wanted_entry *entry = table_value(&file->entries, slot);
        uint64_t address = table_key(&file->entries, slot), placed = 0;

        if ((result = place_entry(&placing, address, entry, &placed)))
            break;
        if (entry->ending)
            place_returns(&placing, address, placed, entry);
        if (entry->flags & MALLCTL_SITES && placed)
            place_mallctl_ends(&placing, address, placed);
    }
    table_free(&placing.barriers);
    return result;
}
