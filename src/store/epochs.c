/* Reads a recording's epochs, and finds those that a selection means. */
#include "codec.h"
#include "reader.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

static int read_loss(struct store_reader *reader, sqlite3_stmt *row)
{
    int loss = term_named(loss_terms, LOSS_COUNT, column_text(row, 0));

    if (loss >= 0) {
        reader->epoch.losses[loss] += column_number(row, 1);
    } else if (!reader->told_of_unknown_loss) {
        notice("%s has losses of a kind that only a newer memtrace can show: %s", reader->path,
               column_text(row, 0));
        reader->told_of_unknown_loss = true;
    }
    return 0;
}

static int read_part(struct store_reader *reader, sqlite3_stmt *row)
{
    struct epoch *epoch = &reader->epoch;
    int mode = term_named(heap_mode_terms, HEAP_MODE_COUNT, column_text(row, 11));

    if (mode < 0)
        return -EINVAL;
    if (epoch->processes.count < reader->parts_made)
        epoch->processes.count++;
    else if (array_add(&epoch->processes))
        reader->parts_made++;

    struct process_epoch *part = &epoch->processes.items[epoch->processes.count - 1];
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
        .memory = {column_number(row, 7), column_number(row, 8), column_number(row, 9),
                   column_number(row, 10)},
        .counts = {.items = part->counts.items, .capacity = part->counts.capacity},
    };
    const void *counts = sqlite3_column_blob(row, 12);
    return counts_decode(counts, (size_t)sqlite3_column_bytes(row, 12), epoch->number,
                         reader->kinds, part);
}

static int prepare_epochs(struct store_reader *reader, struct error *error)
{
    static const char epochs[] =
        "SELECT number, start_ns, end_ns, ends_interval FROM epoch ORDER BY number";
    static const char losses[] = "SELECT name, count FROM loss WHERE epoch = ?";
    static const char parts[] =
        "SELECT process, ended, rebased, peak_actual, largest_request, older_frees, "
        "failed_allocations, rss, anonymous, swapped, data, mode, counts, "
        "cost_ns, work_ns, windows, sample_bytes, watched_growth "
        "FROM process_epoch WHERE epoch = ? ORDER BY process";

    if (reader_prepare(reader, losses, &reader->losses, error) ||
        reader_prepare(reader, parts, &reader->parts, error))
        return -EINVAL;
    return reader_prepare(reader, epochs, &reader->epochs, error);
}

int store_next(struct store_reader *reader, unsigned kinds, const struct epoch **out,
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
    epoch->processes.count = 0;
    memset(epoch->losses, 0, sizeof(epoch->losses));
    if (epoch->end_ns < epoch->start_ns)
        return store_damaged(reader, "an epoch ends before it starts", error);

    reader->kinds = kinds;
    sqlite3_bind_int64(reader->losses, 1, epoch->number);
    sqlite3_bind_int64(reader->parts, 1, epoch->number);
    if (reader_each(reader, reader->losses, read_loss, "a bad loss", error) ||
        reader_each(reader, reader->parts, read_part, "an epoch's counts are bad", error))
        return -EINVAL;
    *out = epoch;
    return 1;
}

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
        int mode = term_named(heap_mode_terms, HEAP_MODE_COUNT, column_text(row, 1));

        if (mode >= 0 && process && (!pid || process->pid == pid))
            *out |= 1U << mode;
    }
    sqlite3_finalize(row);
    return code == SQLITE_DONE ? 0 : store_damaged(reader, sqlite3_errstr(code), error);
}

struct boundary {
    uint32_t epoch; /* the one that ends there; 0 for the recording's start */
    uint64_t ns;
};

/* The end of the last epoch for which `time`, an SQL expression, is at most `ns`. */
static int last_epoch_by(struct store_reader *reader, const char *time, uint64_t ns,
                         struct boundary *out, struct error *error)
{
    char sql[128];
    sqlite3_stmt *statement;

    snprintf(sql, sizeof(sql),
             "SELECT number, end_ns FROM epoch WHERE %s <= ? ORDER BY number DESC LIMIT 1", time);
    if (reader_prepare(reader, sql, &statement, error))
        return -EINVAL;
    sqlite3_bind_int64(statement, 1, ns > INT64_MAX ? INT64_MAX : (int64_t)ns);

    int code = sqlite3_step(statement);
    *out = (struct boundary){0};
    if (code == SQLITE_ROW)
        *out = (struct boundary){column_id(statement, 0), column_number(statement, 1)};
    sqlite3_finalize(statement);
    if (code == SQLITE_ROW || code == SQLITE_DONE)
        return 0;
    return store_damaged(reader, sqlite3_errstr(code), error);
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

int store_resolve(struct store_reader *reader, const struct selection *selection,
                  struct ledger_filter *out, struct error *error)
{
    static const char middle[] = "(start_ns + end_ns) / 2";
    uint64_t from = since_start(reader, selection->from, 0);
    uint64_t to = since_start(reader, selection->to, UINT64_MAX);
    struct boundary end, before = {0}, last, old = {0};

    if (selection->pid && check_pid(reader, selection->pid, error))
        return -ESRCH;
    if (last_epoch_by(reader, "end_ns", UINT64_MAX, &end, error) ||
        last_epoch_by(reader, middle, to, &last, error) ||
        (from && last_epoch_by(reader, middle, from, &before, error)))
        return -EINVAL;
    if (from >= to || (from && from >= end.ns)) {
        error_set(error, -ERANGE, "the selected time lies outside %s", reader->path);
        return error_remedy(error, -ERANGE, "keep --from and --to within its %.3f s",
                            (double)end.ns / NS_PER_S);
    }

    uint32_t base = reader->facts.base_epoch;
    if (base && (last.epoch <= base || (from && before.epoch < base)))
        return refuse_dropped(reader, "the selection", error);
    /* Both round to one boundary: take the epoch that holds `from`. */
    if (before.epoch >= last.epoch) {
        if (last_epoch_by(reader, "start_ns", from, &last, error))
            return -EINVAL;
        before.epoch = last.epoch ? last.epoch - 1 : 0;
    }

    struct epoch_range epochs = {MAX(before.epoch, base) + 1, last.epoch};
    *out = (struct ledger_filter){epochs, {before.epoch + 1, last.epoch}, selection->pid};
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
