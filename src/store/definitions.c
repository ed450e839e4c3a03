/* Reads a recording's definitions into a catalog, checking every reference. */
#include "codec.h"
#include "reader.h"
#include "symbol.h"

#include <errno.h>
#include <string.h>

static int read_meta(struct store_reader *reader, sqlite3_stmt *row)
{
    if (!strcmp(column_text(row, 0), "start_unix_ns"))
        reader->facts.start_unix_ns = column_number(row, 1);
    if (!strcmp(column_text(row, 0), "finished"))
        reader->facts.finished = column_number(row, 1);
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
    };

    catalog_put_process(reader->catalog, &process);
    return 0;
}

static int read_module(struct store_reader *reader, sqlite3_stmt *row)
{
    catalog_put_module(reader->catalog, column_id(row, 0), column_text(row, 1),
                       column_text(row, 2));
    return 0;
}

static int read_name(struct store_reader *reader, sqlite3_stmt *row)
{
    uint32_t number = catalog_add_name(reader->catalog, column_text(row, 1));

    return number == column_number(row, 0) ? 0 : -EINVAL;
}

static int read_line(struct store_reader *reader, sqlite3_stmt *row)
{
    struct catalog *catalog = reader->catalog;
    uint64_t number = column_number(row, 0);
    struct frame frame = {.module = column_id(row, 1), .address = column_number(row, 2)};
    struct source_line line = {column_id(row, 4), column_id(row, 5), column_id(row, 6)};

    if (number == catalog->locations.count + 1)
        catalog_add_location(catalog, frame, column_number(row, 3));
    if (!number || number != catalog->locations.count ||
        catalog->locations.items[number - 1].line_count == SYMBOL_MAX_INLINED || !line.function ||
        line.function > catalog->names.count || line.file > catalog->names.count)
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
    return catalog_add_stack(reader->catalog, column_id(row, 0), stack);
}

static const struct {
    const char *sql;
    row_reader *read;
    const char *fault;
} loaders[] = {
    {"SELECT key, value FROM meta", read_meta, "a bad setting"},
    {"SELECT id, parent, pid, actual_is_exact, from_start, name, command_line, allocator "
     "FROM process",
     read_process, "a bad process"},
    {"SELECT id, path, build_id FROM module", read_module, "a bad module"},
    {"SELECT id, text FROM name ORDER BY id", read_name, "a name is missing or repeated"},
    {"SELECT id, module, address, named, function, file, line FROM location "
     "JOIN line ON line.location = id ORDER BY id, depth",
     read_line, "a bad code location"},
    {"SELECT id, process, thread, scope, ending, frames FROM stack ORDER BY id", read_stack,
     "a bad stack"},
};

int reader_load_catalog(struct store_reader *reader, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < COUNT_OF(loaders) && !result; i++) {
        sqlite3_stmt *statement;

        result = reader_prepare(reader, loaders[i].sql, &statement, error);
        if (!result)
            result = reader_each(reader, statement, loaders[i].read, loaders[i].fault, error);
    }
    return result;
}
