/* Reads a recording's scans. A long trace has millions of sums, and most replays need only those of
 * the last scans. */
#include "store/codec.h"
#include "store/reader.h"
#include "store/schema.h"

#include <ctype.h>
#include <errno.h>
#include <sys/param.h>

#define AS_FIGURE_NAME(column, field) ", " #column
#define AS_PART_NAME(id, name, ...) ", part_" name
#define SELECT_SCANS                                                                          \
    "SELECT epoch, process, time_ns, depth, allocator, taken_ns" SCAN_FIGURES(AS_FIGURE_NAME) \
        MEMORY_PARTS(AS_PART_NAME) " FROM scan "
#define FIRST_FIGURE 6
#define OF_ONE_SCAN "WHERE epoch = ? AND process = ?"

static bool has_scans(const struct store_reader *reader)
{
    return reader->version >= FIRST_VERSION_WITH_SCANS;
}

int reader_prepare_scans(struct store_reader *reader, struct error *error)
{
    if (!has_scans(reader) || reader->scans)
        return 0;
    if (reader_prepare(reader, "SELECT kind, text FROM scan_note " OF_ONE_SCAN " ORDER BY position",
                       &reader->scan_notes, error) ||
        reader_prepare(reader, "SELECT sums, witnesses FROM scan " OF_ONE_SCAN, &reader->scan_sums,
                       error))
        return -EINVAL;
    return reader_prepare(reader, SELECT_SCANS "WHERE epoch = ?", &reader->scans, error);
}

static uint64_t key_of(uint32_t process, enum scan_depth depth)
{
    return (uint64_t)depth << 32 | process;
}

/* A note of a kind that only a newer memtrace knows is still shown. */
static int read_note(struct store_reader *reader, sqlite3_stmt *row)
{
    uint64_t kind = column_number(row, 0);

    scan_add_note(&reader->scan->summary,
                  kind > SCAN_NOTE_FREE ? SCAN_NOTE_GAP : (enum scan_note_kind)kind, "%s",
                  column_text(row, 1));
    return 0;
}

static int read_sums(struct store_reader *reader, sqlite3_stmt *row)
{
    const void *sums = sqlite3_column_blob(row, 0), *witnesses = sqlite3_column_blob(row, 1);

    return sums_decode(sums, (size_t)sqlite3_column_bytes(row, 0), reader->scan)
               ?: witnesses_decode(witnesses, (size_t)sqlite3_column_bytes(row, 1), reader->scan);
}

static int read_rows(struct store_reader *reader, sqlite3_stmt *statement, struct scan_key key,
                     row_reader *read)
{
    struct error unwanted;

    sqlite3_bind_int64(statement, 1, key.epoch);
    sqlite3_bind_int64(statement, 2, key.process);
    return reader_each(reader, statement, read, "", &unwanted);
}

#define READ_FIGURE(name, field) \
    summary->field = (__typeof__(summary->field))column_number(row, column++);

static void read_figures(sqlite3_stmt *row, struct scan_summary *summary)
{
    const char *allocator = column_text(row, 4);
    int column = FIRST_FIGURE;

    for (size_t i = 0; allocator[i] && i + 1 < sizeof(summary->allocator); i++)
        summary->allocator[i] = isascii(allocator[i]) && isprint(allocator[i]) ? allocator[i] : '?';
    SCAN_FIGURES(READ_FIGURE);
    for (size_t part = 0; part < MEMORY_PART_COUNT; part++)
        summary->parts[part] = column_number(row, column++);
}

static int read_scan(struct store_reader *reader, sqlite3_stmt *row, struct process_epoch *part)
{
    struct scan_key key = {column_id(row, 0), column_id(row, 1)};

    if (part->scan || column_number(row, 3) > SCAN_WHOLE)
        return -EINVAL;

    struct scan *scan = reader->scan = part->scan = memory_new(1, sizeof(*scan));
    scan->time_ns = column_number(row, 2);
    scan->taken_ns = MIN(column_number(row, 5), scan->time_ns);
    scan->summary.depth = (enum scan_depth)column_number(row, 3);
    read_figures(row, &scan->summary);

    const uint32_t *last =
        table_find(&reader->last_scans, key_of(key.process, scan->summary.depth));
    if ((reader->wanted >> METRIC_SCANNED & 1 || (last && *last == key.epoch)) &&
        read_rows(reader, reader->scan_sums, key, read_sums))
        return -EINVAL;
    return read_rows(reader, reader->scan_notes, key, read_note);
}

/* An epoch's parts are in the order of their processes. */
static int read_scan_of_part(struct store_reader *reader, sqlite3_stmt *row)
{
    struct epoch *epoch = &reader->epoch;
    uint32_t process = column_id(row, 1);
    size_t index = array_count_while(part, &epoch->processes, part->process < process);

    if (index == epoch->processes.count || epoch->processes.items[index].process != process)
        return -EINVAL;
    return read_scan(reader, row, &epoch->processes.items[index]);
}

int reader_add_scans(struct store_reader *reader, struct error *error)
{
    /* The scans of the base epoch come with the earlier ones. */
    if (!reader->scans || reader->epoch.number == reader->facts.base_epoch)
        return 0;
    sqlite3_bind_int64(reader->scans, 1, reader->epoch.number);
    return reader_each(reader, reader->scans, read_scan_of_part, "a bad scan", error);
}

static int read_earlier_scan(struct store_reader *reader, sqlite3_stmt *row)
{
    struct process_epoch *part = array_add(&reader->earlier.processes);

    part->process = column_id(row, 1);
    return read_scan(reader, row, part);
}

int store_earlier_scans(struct store_reader *reader, const struct epoch **out, struct error *error)
{
    sqlite3_stmt *scans;

    epoch_clear(&reader->earlier);
    *out = &reader->earlier;
    if (!has_scans(reader))
        return 0;
    if (reader_prepare_scans(reader, error) ||
        reader_prepare(reader, SELECT_SCANS "WHERE epoch <= ? ORDER BY epoch", &scans, error))
        return -EINVAL;
    sqlite3_bind_int64(scans, 1, reader->facts.base_epoch);

    int result = reader_each(reader, scans, read_earlier_scan, "a bad scan", error);
    sqlite3_finalize(scans);
    return result;
}

int store_select_scans(struct store_reader *reader, const struct epoch_filter *filter, bool earlier,
                       unsigned *depths, struct error *error)
{
    static const char sql[] =
        "SELECT epoch, process, depth FROM scan WHERE epoch BETWEEN ? AND ? ORDER BY epoch";
    sqlite3_stmt *row;
    int code;

    *depths = 0;
    table_free(&reader->last_scans);
    if (!has_scans(reader))
        return 0;
    if (reader_prepare(reader, sql, &row, error))
        return -EINVAL;
    sqlite3_bind_int64(row, 1, earlier ? 0 : filter->epochs.first);
    sqlite3_bind_int64(row, 2, filter->epochs.last);
    while ((code = sqlite3_step(row)) == SQLITE_ROW) {
        const struct process_definition *process =
            catalog_process(reader->catalog, column_id(row, 1));
        uint64_t depth = column_number(row, 2);

        if (depth > SCAN_WHOLE || !process || (filter->pid && process->pid != filter->pid))
            continue;
        *(uint32_t *)table_put(&reader->last_scans, key_of(process->id, (enum scan_depth)depth)) =
            column_id(row, 0);
        *depths |= 1U << depth;
    }
    sqlite3_finalize(row);
    return code == SQLITE_DONE ? 0 : store_damaged(reader, sqlite3_errstr(code), error);
}
