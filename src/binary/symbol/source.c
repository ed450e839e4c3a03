/* A compilation unit is indexed when an address first falls in it, after which a lookup is three
 * binary searches. Units are found by their own ranges, since clang writes no .debug_aranges.
 *
 * libdw opens a split unit's .dwo file only when asked for a "subdie", so that is never asked. */
#include "binary/symbol/source.h"

#include "binary/symbol/debug_file.h"
#include "binary/symbol/dwarf_file.h"
#include "binary/symbol/line_header.h"
#include "binary/symbol/name.h"
#include "binary/symbol/ranges.h"

#include <dwarf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_UNITS (1U << 17)
#define MAX_DEPTH 256
#define MAX_LINE_PROGRAM_BYTES (16U << 20)
#define MAX_PATH_BYTES (64U << 20) /* of one line table */
#define PATH_BYTES_PER_STEP 256
/* libdw's form of a line table is many times the size of ours, so it is dropped this often. */
#define LINE_BYTES_PER_RESTART (256U << 10)
/* Units and entries can share lists, so a small file could describe endless work. Each entry,
 * range, file and byte of a line program takes one step from an allowance of so many for each byte.
 */
#define STEPS_PER_BYTE 2

struct row {
    uint64_t address;
    uint32_t file; /* in the unit's files; RANGE_NONE between two runs of code */
    uint32_t line;
};

/* A function, or an inlined call of one. */
struct scope {
    uint32_t offset; /* of its entry, in .debug_info */
    uint32_t caller; /* the scope that it was inlined into, or RANGE_NONE */
};

struct unit {
    uint32_t offset;
    bool is_indexed;
    ARRAY(const char *) files;
    ARRAY(struct row) rows;
    ARRAY(struct scope) scopes;
    struct ranges ranges; /* of the scopes */
};

struct source {
    struct dwarf_file main, shared;
    ARRAY(struct unit) units;
    struct ranges ranges; /* of the units */
    struct table paths;   /* of char *, by hash */
    uint64_t code_start;
    uint64_t steps_left;
    uint64_t line_bytes; /* parsed since libdw was restarted */
};

struct walk {
    struct source *source;
    struct unit *unit;
    Dwarf_Off last_offset;
};

static bool spend(struct source *source, uint64_t steps)
{
    if (steps > source->steps_left)
        return false;
    source->steps_left -= steps;
    return true;
}

static void restart_libdw(struct source *source)
{
    dwarf_file_restart(&source->main);
    dwarf_file_restart(&source->shared);
    if (source->main.dwarf && source->shared.dwarf)
        dwarf_setalt(source->main.dwarf, source->shared.dwarf);
    source->line_bytes = 0;
}

/* Returns whether the entry has any code. Linkers move what they discard to address 0. */
static bool add_ranges(struct source *source, Dwarf_Die *entry, struct ranges *ranges, size_t value)
{
    size_t before = ranges->list.count;
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;

    while (spend(source, 1) && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0)
        if (start >= source->code_start && start)
            ranges_add(ranges, start, end, value);
    return ranges->list.count > before;
}

static bool list_units(struct source *source)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die entry;
    size_t seen = 0;

    while (dwarf_get_units(source->main.dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0) {
        if (++seen > MAX_UNITS)
            return false;
        if (entry.addr && add_ranges(source, &entry, &source->ranges, source->units.count))
            array_add(&source->units)->offset = dwarf_dieoffset(&entry);
    }
    ranges_sort(&source->ranges, NULL, NULL);
    return source->units.count > 0;
}

struct source *source_open(const struct object *object, struct object *file,
                           struct debug_store *store)
{
    struct source *source = memory_new(1, sizeof(*source));
    struct object *shared = debug_file_find_shared(file, store);
    uint64_t code_end;

    source->paths = TABLE_OF(char *);
    object_code_range(object, &source->code_start, &code_end);
    dwarf_file_open(&source->main, file);
    if (shared)
        dwarf_file_open(&source->shared, shared);
    object_release(shared);
    restart_libdw(source);
    source->steps_left = STEPS_PER_BYTE * source->main.size;
    if (!source->main.dwarf || !list_units(source)) {
        source_close(source);
        return NULL;
    }
    restart_libdw(source);
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    array_each (unit, &source->units) {
        array_free(&unit->files);
        array_free(&unit->rows);
        array_free(&unit->scopes);
        ranges_free(&unit->ranges);
    }
    table_each (slot, &source->paths)
        free(*(char **)table_value(&source->paths, slot));
    table_free(&source->paths);
    array_free(&source->units);
    ranges_free(&source->ranges);
    dwarf_file_close(&source->main);
    dwarf_file_close(&source->shared);
    free(source);
}

static const char *text_of(const struct source *source, Dwarf_Die *entry, unsigned name)
{
    return dwarf_file_text(&source->main, &source->shared, entry, name);
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? otherwise : number;
}

/* Units name the same headers over and over, so each path is kept once. */
static const char *keep_path(struct source *source, const char *directory, const char *name)
{
    char *path, **kept;
    uint64_t key;

    if (!name || !spend(source, 1))
        return NULL;
    if (name[0] != '/' && directory && directory[0] == '/')
        path = text_format("%.*s/%.*s", PATH_MAX, directory, PATH_MAX, name);
    else
        path = text_format("%.*s", PATH_MAX, name);
    key = hash_bytes(path, strlen(path), 0);
    while (*(kept = table_put(&source->paths, key)) && strcmp(*kept, path) != 0)
        key++;
    if (!*kept && spend(source, strlen(path) / sizeof(struct row)))
        return *kept = path;
    free(path);
    return *kept;
}

static void add_row(struct unit *unit, Dwarf_Line *line)
{
    struct row row = {.file = RANGE_NONE}, *last;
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

static void read_lines(struct source *source, struct unit *unit, Dwarf_Die *entry)
{
    const char *directory = text_of(source, entry, DW_AT_comp_dir);
    uint64_t offset = number_of(entry, DW_AT_stmt_list, UINT64_MAX);
    uint64_t bytes = dwarf_file_line_bytes(&source->main, offset), path_bytes;
    size_t line_count, file_count;
    Dwarf_Lines *lines;
    Dwarf_Files *files;

    if (bytes > MAX_LINE_PROGRAM_BYTES || !spend(source, bytes))
        return;
    path_bytes = line_header_path_bytes(&source->main, offset, directory);
    if (path_bytes > MAX_PATH_BYTES || !spend(source, path_bytes / PATH_BYTES_PER_STEP))
        return;
    source->line_bytes += bytes + path_bytes / PATH_BYTES_PER_STEP;
    if (dwarf_getsrclines(entry, &lines, &line_count) ||
        dwarf_getsrcfiles(entry, &files, &file_count))
        return;
    for (size_t i = 0; i < file_count; i++)
        *array_add(&unit->files) =
            keep_path(source, directory, dwarf_filesrc(files, i, NULL, NULL));
    for (size_t i = 0; i < line_count; i++)
        add_row(unit, dwarf_onesrcline(lines, i));
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_DEPTH */
static void read_scopes(struct walk *walk, Dwarf_Die *parent, uint32_t caller, int depth)
{
    struct unit *unit = walk->unit;
    Dwarf_Die entry;

    if (depth == MAX_DEPTH || dwarf_child(parent, &entry))
        return;
    do {
        Dwarf_Off offset = dwarf_dieoffset(&entry);
        int tag = dwarf_tag(&entry);
        uint32_t scope = tag == DW_TAG_subprogram ? RANGE_NONE : caller;

        /* A sibling link that points into the children would have them visited again. */
        if (offset <= walk->last_offset || !spend(walk->source, 1))
            return;
        walk->last_offset = offset;
        if ((tag == DW_TAG_subprogram ||
             (tag == DW_TAG_inlined_subroutine && caller != RANGE_NONE)) &&
            add_ranges(walk->source, &entry, &unit->ranges, unit->scopes.count)) {
            *array_add(&unit->scopes) = (struct scope){offset, scope};
            scope = unit->scopes.count - 1;
        }
        read_scopes(walk, &entry, scope, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static void index_unit(struct source *source, struct unit *unit)
{
    struct walk walk = {source, unit, unit->offset};
    Dwarf_Die entry;

    unit->is_indexed = true;
    if (!dwarf_offdie(source->main.dwarf, unit->offset, &entry))
        return;
    read_lines(source, unit, &entry);
    read_scopes(&walk, &entry, RANGE_NONE, 0);
    ranges_sort(&unit->ranges, NULL, NULL);
    if (source->line_bytes > LINE_BYTES_PER_RESTART)
        restart_libdw(source);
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
    const struct row *last = count ? &unit->rows.items[count - 1] : NULL;

    return last ? place(unit, last->file, last->line) : (struct symbol_line){0};
}

/* A mangled name has the namespaces and parameters. In C, a linkage name is an internal alias. */
static const char *function_of(const struct source *source, Dwarf_Die *entry)
{
    const char *name = text_of(source, entry, DW_AT_linkage_name);

    if (!name)
        name = text_of(source, entry, DW_AT_MIPS_linkage_name);
    if (!name || !name_is_mangled(name))
        name = text_of(source, entry, DW_AT_name);
    return name && name[0] ? name : NULL;
}

size_t source_lookup(struct source *source, uint64_t address,
                     struct symbol_line lines[SYMBOL_MAX_INLINED])
{
    uint32_t index = ranges_find(&source->ranges, address);
    struct unit *unit;
    size_t last = 0;

    lines[0] = (struct symbol_line){0};
    if (index == RANGE_NONE)
        return 1;
    unit = &source->units.items[index];
    if (!unit->is_indexed)
        index_unit(source, unit);
    lines[0] = place_of_address(unit, address);

    for (index = ranges_find(&unit->ranges, address); index != RANGE_NONE;) {
        const struct scope *scope = &unit->scopes.items[index];
        Dwarf_Die entry;

        if (!dwarf_offdie(source->main.dwarf, scope->offset, &entry))
            break;
        lines[last].function = function_of(source, &entry);
        index = scope->caller;
        if (index == RANGE_NONE)
            break;
        /* A call without a name, or without room, gives way to its caller. */
        if (lines[last].function && last + 1 < SYMBOL_MAX_INLINED)
            last++;
        lines[last] = place(unit, number_of(&entry, DW_AT_call_file, UINT64_MAX),
                            number_of(&entry, DW_AT_call_line, 0));
    }
    return last + 1;
}
