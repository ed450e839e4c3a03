/* Reads a recording's epochs. */
#include "store/codec.h"
#include "store/reader.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SELECT_MARKS                                                                      \
    "SELECT snapshot, merged, process, time_ns, event, stack, has_result, result, size, " \
    "repeats, kind, label FROM mark "

static int read_loss(struct store_reader *reader, sqlite3_stmt *row)
{
    int loss = term_named(loss_terms, LOSS_COUNT, column_text(row, 0));

    if (loss >= 0) {
        reader->epoch.losses[loss] += column_number(row, 1);
    } else if (!reader->told_of_unknown_loss) {
        log_line("%s has losses of a kind that only a newer memtrace can show: %s", reader->path,
                 column_text(row, 0));
        reader->told_of_unknown_loss = true;
    }
    return 0;
}

static int read_mark(struct store_reader *reader, sqlite3_stmt *row)
{
    int kind = term_named(mark_terms, MARK_KIND_COUNT, column_text(row, 10));

    /* Of the kinds that a newer memtrace knows, snapshots can still be selected. */
    if (kind < 0 && !column_id(row, 0))
        return 0;
    *array_add(&reader->epoch.marks) = (struct mark){
        .kind = kind < 0 ? MARK_ASKED : (enum mark_kind)kind,
        .snapshot = column_id(row, 0),
        .merged = column_number(row, 1),
        .process = column_id(row, 2),
        .time_ns = column_number(row, 3),
        .event = column_number(row, 4),
        .stack = column_id(row, 5),
        .has_result = column_number(row, 6),
        .result = sqlite3_column_int(row, 7),
        .size = column_number(row, 8),
        .repeats = column_number(row, 9),
        .label = text_copy(column_text(row, 11)),
    };
    return 0;
}

static int read_child(struct store_reader *reader, sqlite3_stmt *row)
{
    struct child_reading *child = array_add(&reader->epoch.children);

    *child = (struct child_reading){sqlite3_column_int(row, 0), sqlite3_column_int(row, 1),
                                    column_number(row, 2), ""};
    snprintf(child->name, sizeof(child->name), "%s", column_text(row, 3));
    return child->pid > 0 ? 0 : -EINVAL;
}

static int read_children(struct store_reader *reader, struct error *error)
{
    static const char children[] = "SELECT pid, ancestor, memory, name FROM child WHERE epoch = ?";

    if (reader->version < FIRST_VERSION_WITH_SCANS)
        return 0;
    if (!reader->children && reader_prepare(reader, children, &reader->children, error))
        return -EINVAL;
    sqlite3_bind_int64(reader->children, 1, reader->epoch.number);
    return reader_each(reader, reader->children, read_child, "a bad child", error);
}

static struct call_figures figures_from(sqlite3_stmt *row)
{
    return (struct call_figures){column_number(row, 0), column_number(row, 1),
                                 column_number(row, 2), sqlite3_column_int64(row, 3),
                                 column_number(row, 4), column_number(row, 5)};
}

static struct process_epoch *latest_part(struct store_reader *reader)
{
    return &reader->epoch.processes.items[reader->epoch.processes.count - 1];
}

static int read_call(struct store_reader *reader, sqlite3_stmt *row)
{
    struct process_epoch *part = latest_part(reader);

    *array_add(&part->scopes.items[part->scopes.count - 1].worst) = (struct scope_call){
        .figures = figures_from(row),
        .number = column_number(row, 6),
        .thread = sqlite3_column_int(row, 7),
        .returned = column_number(row, 8),
        .start_ns = column_number(row, 9),
        .end_ns = column_number(row, 10),
    };
    return 0;
}

/* For the rows that belong to the latest part. */
static int read_below(struct store_reader *reader, sqlite3_stmt *statement, row_reader *read)
{
    struct error unwanted;

    sqlite3_bind_int64(statement, 1, reader->epoch.number);
    sqlite3_bind_int64(statement, 2, latest_part(reader)->process);
    return reader_each(reader, statement, read, "", &unwanted);
}

static int read_scope(struct store_reader *reader, sqlite3_stmt *row)
{
    *array_add(&latest_part(reader)->scopes) = (struct scope_epoch){
        .total = figures_from(row), .scope = column_id(row, 6), .calls = column_number(row, 7)};
    sqlite3_bind_int64(reader->calls, 3, column_id(row, 6));
    return read_below(reader, reader->calls, read_call);
}

static int read_blobs(struct store_reader *reader, sqlite3_stmt *row, struct process_epoch *part)
{
    const void *counts = sqlite3_column_blob(row, 12), *sizes = sqlite3_column_blob(row, 19);

    if (sizes) {
        part->sizes = memory_new(1, sizeof(*part->sizes));
        if (sizes_decode(sizes, (size_t)sqlite3_column_bytes(row, 19), part->sizes))
            return -EINVAL;
    }
    return counts_decode(counts, (size_t)sqlite3_column_bytes(row, 12), reader->epoch.number,
                         reader->wanted, part);
}

static int read_part(struct store_reader *reader, sqlite3_stmt *row)
{
    struct epoch *epoch = &reader->epoch;
    int mode = heap_mode_named(column_text(row, 11));

    if (mode < 0)
        return -EINVAL;
    if (epoch->processes.count < reader->parts_made)
        epoch->processes.count++;
    else if (array_add(&epoch->processes))
        reader->parts_made++;

    struct process_epoch *part = latest_part(reader);
    *part = (struct process_epoch){
        .process = column_id(row, 0),
        .mode = (enum heap_mode)mode,
        .ended = column_number(row, 1),
        .rebased = column_number(row, 2),
        .peak_actual = column_number(row, 3),
        .largest_request = column_number(row, 4),
        .older_frees = column_number(row, 5),
        .failed_allocations = column_number(row, 6),
        .cost_ns = column_number(row, 13),
        .work_ns = column_number(row, 14),
        .windows = column_number(row, 15),
        .sample_bytes = column_number(row, 16),
        .watched_growth = column_number(row, 17),
        .events = column_number(row, 18),
        .paused = column_number(row, 20),
        .memory = {column_number(row, 7), column_number(row, 8), column_number(row, 9),
                   column_number(row, 10)},
        .counts = {.items = part->counts.items, .capacity = part->counts.capacity},
    };
    if (read_blobs(reader, row, part))
        return -EINVAL;
    return reader->catalog->scopes.count ? read_below(reader, reader->scopes, read_scope) : 0;
}

static int prepare_epochs(struct store_reader *reader, struct error *error)
{
    static const char epochs[] =
        "SELECT number, start_ns, end_ns, ends_interval FROM epoch ORDER BY number";
    static const char losses[] = "SELECT name, count FROM loss WHERE epoch = ?";
    static const char parts[] =
        "SELECT process, ended, rebased, peak_actual, largest_request, older_frees, "
        "failed_allocations, rss, anonymous, swapped, data, mode, counts, "
        "cost_ns, work_ns, windows, sample_bytes, watched_growth, events, sizes, paused "
        "FROM process_epoch WHERE epoch = ? ORDER BY process";
    static const char scopes[] =
        "SELECT allocations, frees, requested, added, peak, largest, scope, calls "
        "FROM scope_epoch WHERE epoch = ? AND process = ?";
    static const char calls[] =
        "SELECT allocations, frees, requested, added, peak, largest, number, thread, returned, "
        "start_ns, end_ns FROM scope_call WHERE epoch = ? AND process = ? AND scope = ?";
    static const char marks[] = SELECT_MARKS "WHERE epoch = ? ORDER BY position";

    if (reader_prepare(reader, losses, &reader->losses, error) ||
        reader_prepare(reader, parts, &reader->parts, error) ||
        reader_prepare(reader, scopes, &reader->scopes, error) ||
        reader_prepare(reader, calls, &reader->calls, error) ||
        reader_prepare(reader, marks, &reader->marks, error) || reader_prepare_scans(reader, error))
        return -EINVAL;
    return reader_prepare(reader, epochs, &reader->epochs, error);
}

/* Keeps the room for counts, which are most of an epoch. */
static void empty_epoch(struct epoch *epoch)
{
    array_each (part, &epoch->processes) {
        array_each (scope, &part->scopes)
            array_free(&scope->worst);
        array_free(&part->scopes);
        free(part->sizes);
        part->sizes = NULL;
        scan_free(part->scan);
        part->scan = NULL;
    }
    array_each (mark, &epoch->marks)
        free(mark->label);
    epoch->processes.count = epoch->marks.count = epoch->children.count = 0;
    memset(epoch->losses, 0, sizeof(epoch->losses));
}

int store_next(struct store_reader *reader, unsigned wanted, const struct epoch **out,
               struct error *error)
{
    struct epoch *epoch = &reader->epoch;

    if (!reader->epochs && prepare_epochs(reader, error))
        return -EINVAL;

    int code = sqlite3_step(reader->epochs);
    if (code != SQLITE_ROW)
        return code == SQLITE_DONE ? 0 : store_damaged(reader, sqlite3_errstr(code), error);
    if (!epoch->number && reader->facts.base_epoch)
        epoch->number = reader->facts.base_epoch - 1;
    if (column_number(reader->epochs, 0) != (uint64_t)epoch->number + 1)
        return store_damaged(reader, "an epoch is missing", error);
    epoch->number++;
    epoch->sampling = reader->facts.sampling;
    epoch->start_ns = column_number(reader->epochs, 1);
    epoch->end_ns = column_number(reader->epochs, 2);
    epoch->ends_interval = column_number(reader->epochs, 3);
    empty_epoch(epoch);
    if (epoch->end_ns < epoch->start_ns)
        return store_damaged(reader, "an epoch ends before it starts", error);

    reader->wanted = wanted;
    sqlite3_bind_int64(reader->losses, 1, epoch->number);
    sqlite3_bind_int64(reader->parts, 1, epoch->number);
    sqlite3_bind_int64(reader->marks, 1, epoch->number);
    if (reader_each(reader, reader->losses, read_loss, "a bad loss", error) ||
        reader_each(reader, reader->marks, read_mark, "a bad mark", error) ||
        reader_each(reader, reader->parts, read_part, "an epoch's counts are bad", error) ||
        reader_add_scans(reader, error) || read_children(reader, error))
        return -EINVAL;
    *out = epoch;
    return 1;
}

int store_later_deaths(struct store_reader *reader, uint32_t last, const struct epoch **out,
                       struct error *error)
{
    sqlite3_stmt *marks;

    if (reader_prepare(reader, SELECT_MARKS "WHERE epoch > ? AND kind = ? ORDER BY epoch, position",
                       &marks, error))
        return -EINVAL;
    sqlite3_bind_int64(marks, 1, last);
    sqlite3_bind_text(marks, 2, mark_terms[MARK_KILLED].name, -1, SQLITE_STATIC);
    empty_epoch(&reader->epoch);
    *out = &reader->epoch;

    int result = reader_each(reader, marks, read_mark, "a bad mark", error);
    sqlite3_finalize(marks);
    return result;
}
