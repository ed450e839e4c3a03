/* A compilation unit is indexed when an address first falls in it, after which a lookup is three
 * binary searches. Units are found by their own ranges, since clang writes no .debug_aranges.
 *
 * libdw opens a split unit's .dwo file only when asked for a "subdie", so that is never asked. */
#include "binary/symbol/dwarf_index.h"

#include "binary/symbol/dwarf_file.h"
#include "binary/symbol/line_header.h"
#include "binary/symbol/ranges.h"

#include <dwarf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_LINE_PROGRAM_BYTES (16U << 20)
#define MAX_PATH_BYTES (64U << 20) /* of one line table */
#define PATH_BYTES_PER_STEP 256
/* libdw's form of a line table is many times the size of ours, so it is dropped this often. */
#define LINE_BYTES_PER_RESTART (256U << 10)
/* Units and entries can share lists, so a small file could describe endless work. Each entry,
 * range, file and byte of a line program takes one step from an allowance of so many for each byte.
 */
#define STEPS_PER_BYTE 2
/* Reading the sections may take one part in so many of the time, so they stay until it is paid for.
 * No more than the credit is saved up. */
#define READING_COST_FACTOR 100
#define READING_CREDIT_NS (30 * NS_PER_S)

struct line_row {
    uint64_t address;
    uint32_t file; /* in the unit's files; RANGE_NONE between two runs of code */
    uint32_t line;
};

/* A function, or an inlined call of one. */
struct dwarf_scope {
    uint32_t offset; /* of its entry, in .debug_info */
    uint32_t caller; /* the scope that it was inlined into, or RANGE_NONE */
};

struct scope_facts {
    const char *function; /* or NULL */
    uint32_t call_file;
    uint32_t call_line;
};

struct unit {
    uint32_t offset;
    bool is_indexed;
    ARRAY(const char *) files;
    ARRAY(struct line_row) rows;
    ARRAY(struct dwarf_scope) scopes;
    ARRAY(struct scope_facts) facts; /* of each scope, once the sections have been dropped */
    struct ranges ranges;            /* of the scopes */
};

struct dwarf_index {
    struct debug_info info;    /* closed while the sections are dropped */
    struct object *file;       /* held */
    struct debug_store *store; /* or NULL */
    uint64_t paid_ns;          /* when the readings so far are paid for */
    ARRAY(char *) names;       /* of the facts */
    uint64_t name_bytes_left;
    ARRAY(struct unit) units;
    struct ranges ranges; /* of the units */
    struct table paths;   /* of char *, by hash */
    uint64_t code_start;
    uint64_t steps_left;
    uint64_t line_bytes; /* parsed since libdw was restarted */
};

struct unit_walk {
    struct dwarf_index *dwarf;
    struct unit *unit;
    Dwarf_Off last_offset;
};

static bool spend(struct dwarf_index *dwarf, uint64_t steps)
{
    if (steps > dwarf->steps_left)
        return false;
    dwarf->steps_left -= steps;
    return true;
}

static void restart_libdw(struct dwarf_index *dwarf)
{
    debug_info_restart(&dwarf->info);
    dwarf->line_bytes = 0;
}

/* Returns whether the entry has any code. Linkers move what they discard to address 0. */
static bool add_ranges(struct dwarf_index *dwarf, Dwarf_Die *entry, struct ranges *ranges,
                       size_t value)
{
    size_t before = ranges->list.count;
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;

    while (spend(dwarf, 1) && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0)
        if (start >= dwarf->code_start && start)
            ranges_add(ranges, start, end, value);
    return ranges->list.count > before;
}

static bool list_units(struct dwarf_index *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die entry;
    size_t seen = 0;

    while (dwarf_get_units(dwarf->info.main.dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0) {
        if (++seen > DWARF_MAX_UNITS)
            return false;
        if (entry.addr && add_ranges(dwarf, &entry, &dwarf->ranges, dwarf->units.count))
            array_add(&dwarf->units)->offset = dwarf_dieoffset(&entry);
    }
    ranges_sort(&dwarf->ranges, NULL, NULL);
    return dwarf->units.count > 0;
}

static void open_sections(struct dwarf_index *dwarf)
{
    uint64_t before_ns = clock_thread_ns(), now = clock_now_ns();

    debug_info_close(&dwarf->info);
    debug_info_open(&dwarf->info, dwarf->file, dwarf->store);
    dwarf->paid_ns = MAX(dwarf->paid_ns, now - MIN(now, READING_CREDIT_NS)) +
                     READING_COST_FACTOR * (clock_thread_ns() - before_ns);
}

struct dwarf_index *dwarf_index_open(const struct object *object, struct object *file,
                                     struct debug_store *store)
{
    struct dwarf_index *dwarf = memory_new(1, sizeof(*dwarf));
    uint64_t code_end;

    dwarf->paths = TABLE_OF(char *);
    object_code_range(object, &dwarf->code_start, &code_end);
    dwarf->file = object_hold(file);
    dwarf->store = store;
    dwarf->paid_ns = clock_now_ns();
    open_sections(dwarf);
    dwarf->name_bytes_left = dwarf->info.main.size + dwarf->info.shared.size;
    dwarf->steps_left = STEPS_PER_BYTE * dwarf->info.main.size;
    if (!dwarf->info.main.dwarf || !list_units(dwarf)) {
        dwarf_index_close(dwarf);
        return NULL;
    }
    restart_libdw(dwarf);
    return dwarf;
}

void dwarf_index_close(struct dwarf_index *dwarf)
{
    if (!dwarf)
        return;
    array_each (unit, &dwarf->units) {
        array_free(&unit->files);
        array_free(&unit->rows);
        array_free(&unit->scopes);
        array_free(&unit->facts);
        ranges_free(&unit->ranges);
    }
    table_each (slot, &dwarf->paths)
        free(*(char **)table_value(&dwarf->paths, slot));
    table_free(&dwarf->paths);
    array_free(&dwarf->units);
    ranges_free(&dwarf->ranges);
    array_each (name, &dwarf->names)
        free(*name);
    array_free(&dwarf->names);
    debug_info_close(&dwarf->info);
    object_release(dwarf->file);
    free(dwarf);
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? otherwise : number;
}

/* Units name the same headers over and over, so each path is kept once. */
static const char *keep_path(struct dwarf_index *dwarf, const char *directory, const char *name)
{
    char *path, **kept;
    uint64_t key;

    if (!name || !spend(dwarf, 1))
        return NULL;
    if (name[0] != '/' && directory && directory[0] == '/')
        path = text_format("%.*s/%.*s", PATH_MAX, directory, PATH_MAX, name);
    else
        path = text_format("%.*s", PATH_MAX, name);
    key = hash_bytes(path, strlen(path), 0);
    while (*(kept = table_put(&dwarf->paths, key)) && strcmp(*kept, path) != 0)
        key++;
    if (!*kept && spend(dwarf, strlen(path) / sizeof(struct line_row)))
        return *kept = path;
    free(path);
    return *kept;
}

static void add_row(struct unit *unit, Dwarf_Line *line)
{
    struct line_row row = {.file = RANGE_NONE}, *last;
    Dwarf_Files *files;
    size_t file;
    int number;
    bool ends;

    if (dwarf_lineaddr(line, &row.address) || dwarf_lineendsequence(line, &ends))
        return;
    if (!ends && dwarf_line_file(line, &files, &file) == 0 && dwarf_lineno(line, &number) == 0) {
        row.file = file;
        row.line = number;
    }
    last = unit->rows.count ? &unit->rows.items[unit->rows.count - 1] : NULL;
    if (last && last->address == row.address)
        *last = row;
    else if (!last || last->file != row.file || last->line != row.line)
        *array_add(&unit->rows) = row;
}

static void read_lines(struct dwarf_index *dwarf, struct unit *unit, Dwarf_Die *entry)
{
    const char *directory = debug_info_text(&dwarf->info, entry, DW_AT_comp_dir);
    uint64_t offset = number_of(entry, DW_AT_stmt_list, UINT64_MAX);
    uint64_t bytes = dwarf_file_line_bytes(&dwarf->info.main, offset), path_bytes;
    size_t line_count, file_count;
    Dwarf_Lines *lines;
    Dwarf_Files *files;

    if (bytes > MAX_LINE_PROGRAM_BYTES || !spend(dwarf, bytes))
        return;
    path_bytes = line_header_path_bytes(&dwarf->info.main, offset, directory);
    if (path_bytes > MAX_PATH_BYTES || !spend(dwarf, path_bytes / PATH_BYTES_PER_STEP))
        return;
    dwarf->line_bytes += bytes + path_bytes / PATH_BYTES_PER_STEP;
    if (dwarf_getsrclines(entry, &lines, &line_count) ||
        dwarf_getsrcfiles(entry, &files, &file_count))
        return;
    for (size_t i = 0; i < file_count; i++)
        *array_add(&unit->files) = keep_path(dwarf, directory, dwarf_filesrc(files, i, NULL, NULL));
    for (size_t i = 0; i < line_count; i++)
        add_row(unit, dwarf_onesrcline(lines, i));
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DWARF_MAX_DEPTH */
static void read_scopes(struct unit_walk *walk, Dwarf_Die *parent, uint32_t caller, int depth)
{
    struct unit *unit = walk->unit;
    Dwarf_Die entry;

    if (depth == DWARF_MAX_DEPTH || dwarf_child(parent, &entry))
        return;
    do {
        Dwarf_Off offset = dwarf_dieoffset(&entry);
        int tag = dwarf_tag(&entry);
        uint32_t scope = tag == DW_TAG_subprogram ? RANGE_NONE : caller;

        /* A sibling link that points into the children would have them visited again. */
        if (offset <= walk->last_offset || !spend(walk->dwarf, 1))
            return;
        walk->last_offset = offset;
        if ((tag == DW_TAG_subprogram ||
             (tag == DW_TAG_inlined_subroutine && caller != RANGE_NONE)) &&
            add_ranges(walk->dwarf, &entry, &unit->ranges, unit->scopes.count)) {
            *array_add(&unit->scopes) = (struct dwarf_scope){offset, scope};
            scope = unit->scopes.count - 1;
        }
        read_scopes(walk, &entry, scope, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static void index_unit(struct dwarf_index *dwarf, struct unit *unit)
{
    struct unit_walk walk = {dwarf, unit, unit->offset};
    Dwarf_Die entry;

    unit->is_indexed = true;
    if (!dwarf->info.main.dwarf)
        open_sections(dwarf);
    if (!dwarf_offdie(dwarf->info.main.dwarf, unit->offset, &entry))
        return;
    read_lines(dwarf, unit, &entry);
    read_scopes(&walk, &entry, RANGE_NONE, 0);
    ranges_sort(&unit->ranges, NULL, NULL);
    if (dwarf->line_bytes > LINE_BYTES_PER_RESTART)
        restart_libdw(dwarf);
}

static struct scope_facts facts_of(struct dwarf_index *dwarf, const struct unit *unit, size_t scope)
{
    Dwarf_Die entry;

    if (scope < unit->facts.count)
        return unit->facts.items[scope];
    if (!dwarf_offdie(dwarf->info.main.dwarf, unit->scopes.items[scope].offset, &entry))
        return (struct scope_facts){.call_file = RANGE_NONE};
    return (struct scope_facts){debug_info_function(&dwarf->info, &entry),
                                MIN(number_of(&entry, DW_AT_call_file, RANGE_NONE), RANGE_NONE),
                                number_of(&entry, DW_AT_call_line, 0)};
}

/* `copies` has each name's copy by the original's address. Returns false if the names would take
 * more than the sections do, which they can by overlapping. */
static bool keep_facts(struct dwarf_index *dwarf, struct unit *unit, struct table *copies)
{
    while (unit->facts.count < unit->scopes.count) {
        struct scope_facts facts = facts_of(dwarf, unit, unit->facts.count);
        char **copy = table_put(copies, (uintptr_t)facts.function);

        if (facts.function && !*copy) {
            dwarf->name_bytes_left -= strnlen(facts.function, dwarf->name_bytes_left);
            if (!dwarf->name_bytes_left)
                return false;
            *array_add(&dwarf->names) = *copy = text_copy(facts.function);
        }
        facts.function = *copy;
        *array_add(&unit->facts) = facts;
    }
    return true;
}

bool dwarf_index_drop_sections(struct dwarf_index *dwarf, uint64_t now)
{
    if (!dwarf->info.main.dwarf || now < dwarf->paid_ns)
        return false;

    struct table copies = TABLE_OF(char *);
    bool has_facts = true;
    array_each (unit, &dwarf->units)
        has_facts = has_facts && keep_facts(dwarf, unit, &copies);
    table_free(&copies);
    if (has_facts)
        debug_info_close(&dwarf->info);
    return has_facts;
}

static struct symbol_line place(const struct unit *unit, uint64_t file, uint64_t line)
{
    if (file >= unit->files.count || !unit->files.items[file])
        return (struct symbol_line){0};
    return (struct symbol_line){.file = unit->files.items[file], .line = line};
}

static struct symbol_line place_of_address(const struct unit *unit, uint64_t address)
{
    size_t count = array_count_while(row, &unit->rows, row->address <= address);
    const struct line_row *last = count ? &unit->rows.items[count - 1] : NULL;

    return last ? place(unit, last->file, last->line) : (struct symbol_line){0};
}

size_t dwarf_index_lookup(struct dwarf_index *dwarf, uint64_t address,
                          struct symbol_line lines[SYMBOL_MAX_INLINED])
{
    uint32_t index = ranges_find(&dwarf->ranges, address);
    struct unit *unit;
    size_t last = 0;

    lines[0] = (struct symbol_line){0};
    if (index == RANGE_NONE)
        return 1;
    unit = &dwarf->units.items[index];
    if (!unit->is_indexed)
        index_unit(dwarf, unit);
    lines[0] = place_of_address(unit, address);

    for (index = ranges_find(&unit->ranges, address); index != RANGE_NONE;) {
        struct scope_facts facts = facts_of(dwarf, unit, index);

        lines[last].function = facts.function;
        index = unit->scopes.items[index].caller;
        if (index == RANGE_NONE)
            break;
        /* A call without a name, or without room, gives way to its caller. */
        if (lines[last].function && last + 1 < SYMBOL_MAX_INLINED)
            last++;
        lines[last] = place(unit, facts.call_file, facts.call_line);
    }
    return last + 1;
}
