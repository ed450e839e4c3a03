/* Reads a recording's definitions into a catalog, checking every reference. */
#include "binary/symbol/symbolizer.h"
#include "store/codec.h"
#include "store/reader.h"
#include "store/schema.h"

#include <errno.h>
#include <string.h>

#define READ_SAMPLING(field)  \
    if (!strcmp(key, #field)) \
        sampling->field = (__typeof__(sampling->field))value;

static int read_meta(struct store_reader *reader, sqlite3_stmt *row)
{
    struct recording_facts *facts = &reader->facts;
    struct sampling *sampling = &facts->sampling;
    const char *key = column_text(row, 0);

    if (!strcmp(key, "cpu")) {
        int mode = term_named(cpu_mode_terms, CPU_MODE_COUNT, column_text(row, 1));

        sampling->cpu = mode < 0 ? CPU_OFF : (enum cpu_mode)mode;
        return mode < 0 ? -EINVAL : 0;
    }

    uint64_t value = column_number(row, 1);
    if (!strcmp(key, "start_unix_ns"))
        facts->start_unix_ns = value;
    else if (!strcmp(key, "finished"))
        facts->finished = value;
    else if (!strcmp(key, "heap_off"))
        facts->heap_off = value;
    else if (!strcmp(key, "base_epoch"))
        facts->base_epoch = (uint32_t)value;
    else if (!strcmp(key, "dropped_snapshots"))
        facts->dropped_snapshots = (uint32_t)value;
    SAMPLING_KEYS(READ_SAMPLING);
    return 0;
}

static int read_thread(struct store_reader *reader, sqlite3_stmt *row)
{
    catalog_put_thread(reader->catalog, column_id(row, 0), sqlite3_column_int(row, 1),
                       column_text(row, 2));
    return 0;
}

static int read_process(struct store_reader *reader, sqlite3_stmt *row)
{
    struct process_definition process = {
        .id = column_id(row, 0),
        .parent = column_id(row, 1),
        .pid = sqlite3_column_int(row, 2),
        .actual_is_exact = column_number(row, 3),
        .from_start = column_number(row, 4),
        .name = (char *)column_text(row, 5),
        .command_line = (char *)column_text(row, 6),
        .allocator = (char *)column_text(row, 7),
        .cgroup = (char *)column_text(row, 8),
        .alias_of = (char *)column_text(row, 9),
        .missing_frames = (char *)column_text(row, 10),
    };

    if (!process.id)
        return -EINVAL;
    catalog_put_process(reader->catalog, &process);
    return 0;
}

static int read_module(struct store_reader *reader, sqlite3_stmt *row)
{
    catalog_put_module(reader->catalog, column_id(row, 0), column_text(row, 1),
                       column_text(row, 2));
    return 0;
}

static int read_mapping(struct store_reader *reader, sqlite3_stmt *row)
{
    struct catalog *catalog = reader->catalog;
    struct mapping_definition mapping = {column_id(row, 0),     column_id(row, 1),
                                         column_number(row, 2), column_number(row, 3),
                                         column_number(row, 4), column_number(row, 5)};

    if (catalog_process(catalog, mapping.process) &&
        (!mapping.module || catalog_module(catalog, mapping.module)))
        *array_add(&catalog->mappings) = mapping;
    return 0;
}

static int read_scope(struct store_reader *reader, sqlite3_stmt *row)
{
    struct scope_definition scope = {column_id(row, 0), (char *)column_text(row, 1),
                                     (char *)column_text(row, 2)};

    if (!scope.id)
        return -EINVAL;
    catalog_put_scope(reader->catalog, &scope);
    return 0;
}

static int read_name(struct store_reader *reader, sqlite3_stmt *row)
{
    *(uint32_t *)table_put(&reader->names, column_number(row, 0)) =
        catalog_add_name(reader->catalog, column_text(row, 1));
    return 0;
}

/* 0 for an id that is not defined. */
static uint32_t number_of(const struct table *numbers, uint64_t id)
{
    const uint32_t *number = table_find(numbers, id);

    return number ? *number : 0;
}

/* A recording does not store the kind of machine code, since the module shows it. */
static struct frame frame_in(const struct catalog *catalog, uint32_t module_id, uint64_t address)
{
    const struct catalog_module *module = catalog_module(catalog, module_id);

    if (module && !strcmp(module->path, KERNEL_MODULE_PATH))
        return (struct frame){address, module_id, FRAME_KERNEL};
    return (struct frame){address, module_id, module_id ? FRAME_NATIVE : FRAME_JIT};
}

static int read_line(struct store_reader *reader, sqlite3_stmt *row)
{
    struct catalog *catalog = reader->catalog;
    uint32_t *number = table_put(&reader->locations, column_number(row, 0));
    struct frame frame = frame_in(catalog, column_id(row, 1), column_number(row, 2));
    struct source_line line = {number_of(&reader->names, column_number(row, 4)),
                               number_of(&reader->names, column_number(row, 5)), column_id(row, 6)};

    if (column_number(row, 7) > FRAME_JAVA)
        return -EINVAL;
    if (!frame_is_machine_code(column_id(row, 7)))
        frame = (struct frame){.kind = column_id(row, 7)};
    if (!*number)
        *number = catalog_add_location(catalog, frame, column_number(row, 3));
    if (*number != catalog->newest_location ||
        catalog->locations.items[*number - 1].line_count == SYMBOL_MAX_INLINED || !line.function ||
        (!line.file && column_number(row, 5)))
        return -EINVAL;
    catalog_add_line(catalog, line);
    return 0;
}

static int read_stack(struct store_reader *reader, sqlite3_stmt *row)
{
    int ending = term_named(ending_terms, STACK_ENDING_COUNT, column_text(row, 4));
    const void *frames = sqlite3_column_blob(row, 5);
    struct stack stack = {
        .process = column_id(row, 1),
        .thread = sqlite3_column_int(row, 2),
        .scope = column_id(row, 3),
        /* An ending that a later memtrace added is still not a whole stack. */
        .ending = ending < 0 ? STACK_UNSUPPORTED : (enum stack_ending)ending,
    };

    if (frames_decode(frames, (size_t)sqlite3_column_bytes(row, 5), &stack))
        return -EINVAL;
    for (uint32_t i = 0; i < stack.depth; i++)
        stack.locations[i] = number_of(&reader->locations, stack.locations[i]);
    return catalog_add_stack(reader->catalog, column_id(row, 0), stack);
}

#define SELECT_PROCESSES(texts)                                                            \
    "SELECT id, parent, pid, actual_is_exact, from_start, name, command_line, allocator, " \
    "cgroup, " texts " FROM process"
#define SELECT_LINES(kind)                                                             \
    "SELECT id, module, address, named, function, file, line, " kind " FROM location " \
    "JOIN line ON line.location = id ORDER BY id, depth"

static const struct {
    const char *sql;
    row_reader *read;
    const char *fault;
    const char *sql_before_scans; /* for an older format, if that needs its own */
} loaders[] = {
    {"SELECT key, value FROM meta", read_meta, "a bad setting", NULL},
    {SELECT_PROCESSES("alias_of, missing_frames"), read_process, "a bad process",
     SELECT_PROCESSES("'', ''")},
    {"SELECT process, thread, name FROM thread", read_thread, "a bad thread", NULL},
    {"SELECT id, path, build_id FROM module", read_module, "a bad module", NULL},
    {"SELECT process, module, start_address, end_address, file_offset, bias FROM mapping "
     "ORDER BY rowid",
     read_mapping, "a bad mapping", NULL},
    {"SELECT id, name, value FROM scope", read_scope, "a bad scope", NULL},
    {"SELECT id, text FROM name ORDER BY id", read_name, "a bad name", NULL},
    {SELECT_LINES("kind"), read_line, "a bad code location", SELECT_LINES("0")},
    {"SELECT id, process, thread, scope, ending, frames FROM stack ORDER BY id", read_stack,
     "a bad stack", NULL},
};

static int load_catalog(struct store_reader *reader, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < COUNT_OF(loaders) && !result; i++) {
        bool is_older = reader->version < FIRST_VERSION_WITH_SCANS && loaders[i].sql_before_scans;
        sqlite3_stmt *statement;

        result = reader_prepare(reader, is_older ? loaders[i].sql_before_scans : loaders[i].sql,
                                &statement, error);
        if (!result)
            result = reader_each(reader, statement, loaders[i].read, loaders[i].fault, error);
    }
    return result;
}

int store_open(const char *path, struct catalog *catalog, struct recording_facts *facts,
               struct store_reader **out, struct error *error)
{
    struct store_reader *reader = memory_new(1, sizeof(*reader));

    reader->path = text_copy(path);
    reader->catalog = catalog;
    reader->names = reader->locations = reader->last_scans = TABLE_OF(uint32_t);

    int result = reader_connect(reader, error);
    if (!result)
        result = load_catalog(reader, error);
    table_free(&reader->names);
    table_free(&reader->locations);
    if (result) {
        store_reader_close(reader);
        return result;
    }
    *facts = reader->facts;
    facts->keeps_vague_sizes = reader->version == 1;
    *out = reader;
    return 0;
}
