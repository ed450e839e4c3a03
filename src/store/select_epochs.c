/* Finds the epochs that a selection means. */
#include "store/reader.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

int store_modes(struct store_reader *reader, struct epoch_range epochs, int32_t pid, unsigned *out,
                struct error *error)
{
    static const char sql[] =
        "SELECT DISTINCT process, mode FROM process_epoch WHERE epoch BETWEEN ? AND ?";
    sqlite3_stmt *row;
    int code;

    if (reader_prepare(reader, sql, &row, error))
        return -EINVAL;
    sqlite3_bind_int64(row, 1, epochs.first);
    sqlite3_bind_int64(row, 2, epochs.last);
    for (*out = 0; (code = sqlite3_step(row)) == SQLITE_ROW;) {
        const struct process_definition *process =
            catalog_process(reader->catalog, column_id(row, 0));
        int mode = heap_mode_named(column_text(row, 1));

        if (mode >= 0 && process && (!pid || process->pid == pid))
            *out |= HEAP_MODE_BIT(mode);
    }
    sqlite3_finalize(row);
    return code == SQLITE_DONE ? 0 : store_damaged(reader, sqlite3_errstr(code), error);
}

#define MIDDLE "(start_ns + end_ns) / 2"

struct boundary {
    uint32_t epoch; /* the one that ends there; 0 for the recording's start */
    uint64_t ns;
};

/* `sql` takes up to two numbers, and gives an epoch and a time, or no row. */
static int find_boundary(struct store_reader *reader, const char *sql, uint64_t first,
                         int64_t second, struct boundary *out, struct error *error)
{
    sqlite3_stmt *statement;

    if (reader_prepare(reader, sql, &statement, error))
        return -EINVAL;
    sqlite3_bind_int64(statement, 1, first > INT64_MAX ? INT64_MAX : (int64_t)first);
    if (sqlite3_bind_parameter_count(statement) > 1)
        sqlite3_bind_int64(statement, 2, second);

    int code = sqlite3_step(statement);
    *out = (struct boundary){0};
    if (code == SQLITE_ROW)
        *out = (struct boundary){column_id(statement, 0), column_number(statement, 1)};
    sqlite3_finalize(statement);
    if (code == SQLITE_ROW || code == SQLITE_DONE)
        return 0;
    return store_damaged(reader, sqlite3_errstr(code), error);
}

/* The end of the last epoch for which `time`, an SQL expression, is at most `ns`. */
static int last_epoch_by(struct store_reader *reader, const char *time, uint64_t ns,
                         struct boundary *out, struct error *error)
{
    char sql[128];

    snprintf(sql, sizeof(sql),
             "SELECT number, end_ns FROM epoch WHERE %s <= ? ORDER BY number DESC LIMIT 1", time);
    return find_boundary(reader, sql, ns, 0, out, error);
}

static uint64_t since_start(const struct store_reader *reader, struct moment moment,
                            uint64_t otherwise)
{
    uint64_t start = moment.kind == MOMENT_ABSOLUTE ? reader->facts.start_unix_ns : 0;

    if (moment.kind == MOMENT_UNSET)
        return otherwise;
    return moment.ns > start ? moment.ns - start : 0;
}

static int check_pid(const struct store_reader *reader, int32_t pid, struct error *error)
{
    const struct table *processes = &reader->catalog->processes;

    table_each (slot, processes)
        if (((const struct process_definition *)table_value(processes, slot))->pid == pid)
            return 0;
    error_set(error, -ESRCH, "%s holds no process %d", reader->path, pid);
    return error_remedy(error, -ESRCH, "`memtrace report --json` lists its processes");
}

static int refuse_dropped(const struct store_reader *reader, const char *what, struct error *error)
{
    error_set(error, -ERANGE, "%s reaches back to a time that --keep has dropped from %s", what,
              reader->path);
    return error_remedy(error, -ERANGE, "`memtrace report` shows the time that is left");
}

static int find_snapshot(struct store_reader *reader, uint32_t number, struct boundary *out,
                         struct error *error)
{
    static const char sql[] = "SELECT number, end_ns FROM mark CROSS JOIN epoch "
                              "ON number = mark.epoch WHERE snapshot = ?";
    uint32_t dropped = reader->facts.dropped_snapshots;
    struct boundary highest;

    if (find_boundary(reader, sql, number, 0, out, error))
        return -EINVAL;
    if (out->epoch)
        return 0;
    if (find_boundary(reader, "SELECT max(snapshot), ? FROM mark", 0, 0, &highest, error))
        return -EINVAL;
    if (number <= dropped)
        error_set(error, -ERANGE, "--keep has dropped snapshot %u from %s", number, reader->path);
    else
        error_set(error, -ERANGE, "%s holds no snapshot %u", reader->path, number);
    if (highest.epoch)
        return error_remedy(error, -ERANGE, "it has %u to %u, which `memtrace report` lists",
                            dropped + 1, highest.epoch);
    return error_remedy(error, -ERANGE, "it has none; select a time with --to");
}

static int resolve_snapshot(struct store_reader *reader, const struct selection *selection,
                            struct boundary *before, struct boundary *last, struct error *error)
{
    uint64_t from = since_start(reader, selection->from, 0);
    int result = find_snapshot(reader, selection->snapshot, last, error);

    if (result || !from)
        return result;
    if (from >= last->ns) {
        error_set(error, -ERANGE, "--from is not before snapshot %u", selection->snapshot);
        return error_remedy(error, -ERANGE, "that was taken at %.3f s",
                            (double)last->ns / NS_PER_S);
    }
    result = last_epoch_by(reader, MIDDLE, from, before, error);
    before->epoch = MIN(before->epoch, last->epoch - 1);
    return result;
}

static int resolve_times(struct store_reader *reader, const struct selection *selection,
                         struct boundary *before, struct boundary *last, struct error *error)
{
    uint64_t from = since_start(reader, selection->from, 0);
    uint64_t to = since_start(reader, selection->to, UINT64_MAX);
    struct boundary end;

    if (last_epoch_by(reader, "end_ns", UINT64_MAX, &end, error) ||
        last_epoch_by(reader, MIDDLE, to, last, error) ||
        (from && last_epoch_by(reader, MIDDLE, from, before, error)))
        return -EINVAL;
    if (from >= to || (from && from >= end.ns)) {
        error_set(error, -ERANGE, "the selected time lies outside %s", reader->path);
        return error_remedy(error, -ERANGE, "keep --from and --to within its %.3f s",
                            (double)end.ns / NS_PER_S);
    }
    /* Both round to one boundary: take the epoch that holds `from`. */
    if (before->epoch >= last->epoch) {
        if (last_epoch_by(reader, "start_ns", from, last, error))
            return -EINVAL;
        before->epoch = last->epoch ? last->epoch - 1 : 0;
    }
    return 0;
}

static int last_reset(struct store_reader *reader, uint32_t end, int32_t pid, struct boundary *out,
                      struct error *error)
{
    static const char sql[] =
        "SELECT epoch, time_ns FROM mark WHERE kind = 'reset' AND epoch > 0 AND epoch < ?1 AND "
        "(?2 = 0 OR process IN (SELECT id FROM process WHERE pid = ?2)) ORDER BY epoch DESC LIMIT "
        "1";

    return find_boundary(reader, sql, end, pid, out, error);
}

int store_resolve(struct store_reader *reader, const struct selection *selection,
                  struct epoch_filter *out, struct error *error)
{
    struct boundary before = {0}, last = {0}, old = {0}, reset = {0};
    uint32_t base = reader->facts.base_epoch;

    if (selection->pid && check_pid(reader, selection->pid, error))
        return -ESRCH;

    int result = selection->snapshot ? resolve_snapshot(reader, selection, &before, &last, error)
                                     : resolve_times(reader, selection, &before, &last, error);
    if (result)
        return result;
    if (base &&
        (last.epoch <= base || (since_start(reader, selection->from, 0) && before.epoch < base)))
        return refuse_dropped(reader, "the selection", error);
    if (selection->from.kind == MOMENT_UNSET &&
        last_reset(reader, last.epoch, selection->pid, &reset, error))
        return -EINVAL;

    /* A reset has emptied the heap that it was for, so births need no bound. */
    uint32_t start = MAX(before.epoch, reset.epoch);
    struct epoch_range epochs = {MAX(start, base) + 1, last.epoch};
    *out = (struct epoch_filter){epochs, {before.epoch + 1, last.epoch}, selection->pid};
    if (!selection->older_ns)
        return 0;
    if (selection->older_ns <= last.ns &&
        last_epoch_by(reader, "end_ns", last.ns - selection->older_ns, &old, error))
        return -EINVAL;
    if (old.epoch < base)
        return refuse_dropped(reader, "--older", error);
    out->births.last = old.epoch;
    return 0;
}
