#include "report/pprof/address_space.h"
#include "analysis/notices.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* No process has code up here. Each range that must be moved gets a slot of its own. */
#define SPARE_START (1ULL << 60)
#define SPARE_SLOT (1ULL << 40)

int address_space_check(const struct profile *profile, const char *format, struct error *error)
{
    const struct process_definition *first = NULL;

    array_each (entry, &profile->entries) {
        const struct process_definition *process =
            catalog_process(profile->catalog, entry->stack->process);

        first = first ? first : process;
        if (process->pid == first->pid)
            continue;
        error_set(
            error, -ENOTSUP,
            "%s holds one process, and the selection has several, such as %d (%s) and %d (%s)",
            format, first->pid, first->name, process->pid, process->name);
        return error_remedy(error, -ENOTSUP, "choose one with --pid, or use --format pprof");
    }
    return 0;
}

static bool overlap(const struct code_piece *one, const struct code_piece *other)
{
    return one->start + one->bias < other->end + other->bias &&
           other->start + other->bias < one->end + one->bias;
}

/* Readers take an address in no library for a link-time one of the program that they were given.
 * So with that bias they name the program's functions wherever its file is now, and whatever it is
 * called. A library that took the place of an unloaded one must move, as the maps have no time. */
static void arrange(struct code_map *code, const struct catalog_module *program)
{
    for (size_t i = 0; i < code->ranges.count; i++) {
        struct code_piece *range = &code->ranges.items[i];

        if (range->module == program) {
            range->bias = 0;
            continue;
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (overlap(range, &code->ranges.items[earlier])) {
                range->bias = SPARE_START + i * SPARE_SLOT - range->start;
                break;
            }
        }
    }
}

void address_space_init(struct address_space *space, const struct report_input *input)
{
    const struct profile *profile = input->profile;
    const struct process_totals *totals =
        table_find(&input->aggregator->by_pid, (uint32_t)profile->request.pid);

    *space = (struct address_space){.catalog = profile->catalog};
    array_each (entry, &profile->entries)
        if (entry->stack->process > space->process)
            space->process = entry->stack->process;
    if (!space->process)
        space->process = totals ? totals->process : input->aggregator->all.process;
    code_map_init(&space->code, space->catalog, space->process);
    space->program = code_map_program(space->catalog, space->process);
    arrange(&space->code, space->program);
    space->named = TABLE_OF(bool);
    space->has_names = input->selection->embeds_names;
}

void address_space_free(struct address_space *space)
{
    code_map_free(&space->code);
    array_free(&space->calls.list);
    array_free(&space->addresses);
    table_free(&space->named);
}

static uint64_t address_of(const struct address_space *space, const struct location *location)
{
    uint32_t number = code_map_find(&space->code, location->module, location->address);

    if (number)
        return location->address + space->code.ranges.items[number - 1].bias;
    if (location->kind < FRAME_GAP)
        return location->kind == FRAME_JIT ? location->address : NO_ADDRESS;

    const struct source_line *line = &space->catalog->lines.items[location->first_line];
    const char *function = catalog_name(space->catalog, line->function);
    return SOURCE_ADDRESSES | hash_bytes(function, strlen(function), line->line) >> 20 << 4;
}

void address_space_begin_names(FILE *out, const struct address_space *space)
{
    if (space->has_names)
        fputs("--- symbol\n", out);
}

/* The readers split a name at two dashes, and put it into a graph's source unquoted. */
static void write_name(FILE *out, const char *name)
{
    for (const char *at = name; *at; at++)
        fputc(strchr("\"\\", *at) || (*at == '-' && (!at[1] || at[1] == '-')) ? '_' : *at, out);
}

/* One reader takes 1 from a caller's address before it looks for the name, and the other does not.
 */
void address_space_write_names(FILE *out, struct address_space *space, const struct stack *stack)
{
    if (!space->has_names || stack->process != space->process)
        return;
    catalog_calls(space->catalog, stack, &space->calls);

    const struct call *innermost = space->calls.list.items;
    array_each (call, &space->calls.list) {
        if (call->inlined)
            continue;

        uint64_t address = address_of(space, &space->catalog->locations.items[call->location - 1]);
        bool *is_named = table_put(&space->named, address);
        for (uint64_t at = address; !*is_named && address != NO_ADDRESS && at <= address + 1;
             at++) {
            fprintf(out, "0x%016" PRIx64 " ", at);
            for (ptrdiff_t i = call - innermost; i >= 0; i--) {
                write_name(out, catalog_name(space->catalog, innermost[i].source.function));
                fputs(i ? "--" : "\n", out);
            }
        }
        *is_named = true;
        innermost = call + 1;
    }
}

void address_space_end_names(FILE *out, const struct address_space *space, const char *kind)
{
    if (space->has_names)
        fprintf(out, "---\n--- %s\n", kind);
}

void address_space_place(struct address_space *space, const struct stack *stack)
{
    space->addresses.count = space->calls.list.count = 0;
    if (stack->process == space->process)
        catalog_calls(space->catalog, stack, &space->calls);
    else
        space->has_other_programs = true;
    array_each (call, &space->calls.list) {
        const struct location *location = &space->catalog->locations.items[call->location - 1];
        uint64_t address = call->inlined ? 0 : address_of(space, location);

        if (location->kind >= FRAME_GAP && !space->has_names) {
            space->lacks_source |= location->kind != FRAME_GAP;
            continue;
        }
        if (call->inlined ||
            (address == NO_ADDRESS && catalog_call_is_kernel(space->catalog, call)))
            continue;
        /* Ours lie inside the call already, and the reader takes 1 from each but the first. */
        bool is_caller = space->addresses.count > 0;
        *array_add(&space->addresses) = (address ? address : NO_ADDRESS) + is_caller;
    }
    if (!space->addresses.count)
        *array_add(&space->addresses) = NO_ADDRESS;
}

/* The readers hand a path to a shell, quoted wrongly or not at all, and split lines at spaces. */
static char *harmless_path(const char *path)
{
    char *copy = text_copy(path);

    if (!strcmp(path, "[vdso]"))
        return copy;
    for (unsigned char *at = (unsigned char *)copy; *at; at++)
        if (*at < 0x80 && !isalnum(*at) && !strchr("/._+-,:=@", *at))
            *at = '_';
    /* Anything else could be taken for an option. */
    if (*copy && *copy != '/')
        *copy = '_';
    return copy;
}

#define OTHER_PROGRAMS_NOTE \
    "the stacks of the programs that ran before an exec are one nameless frame"

void address_space_write_maps(FILE *out, const struct address_space *space,
                              const struct report_input *input, bool estimate)
{
    /* The readers look for maps in every line, so none may hold text that the user chose. */
    struct notices notices = {.except = NOTICE_BIT(NOTICE_FILTER)};

    array_each (range, &space->code.ranges) {
        char *path = harmless_path(range->module->path);

        fprintf(out, "%08" PRIx64 "-%08" PRIx64 " r-xp %08" PRIx64 " 00:00 0 %s\n",
                range->start + range->bias, range->end + range->bias, range->offset, path);
        free(path);
    }
    if (space->has_other_programs)
        fputs("# memtrace: " OTHER_PROGRAMS_NOTE "\n", out);
    notices_add_for_profiler(&notices, *input, estimate);
    array_each (item, &notices.list)
        fprintf(out, "# memtrace: %s\n", notice_line(item, false).text);
    notices_free(&notices);
}

void address_space_warn(const struct address_space *space)
{
    if (space->lacks_source)
        log_line("this format leaves out Python's and Java's frames; --embed-names keeps them");
    if (space->has_other_programs)
        log_line(OTHER_PROGRAMS_NOTE "; --format pprof names them");
    array_each (range, &space->code.ranges) {
        char *path = harmless_path(range->module->path);

        if (!range->previous && range->module != space->program &&
            strcmp(path, range->module->path) != 0)
            log_line(
                "the path %s is not safe for this format's reader; for its names, copy it to %s",
                range->module->path, path);
        free(path);
    }
}
