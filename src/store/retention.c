/* Drops old epochs. The last of them stays as the base, which holds what they left behind. */
#include "model/live_heap.h"
#include "store/writer.h"

/* A process's state after the epochs so far. */
struct remainder {
    struct table live; /* stack id to struct quantity, as the next */
    struct table mapped;
    struct process_epoch last; /* with its survivors */
};

static void fold_counts(struct remainder *remainder, const struct process_epoch *part,
                        uint32_t epoch)
{
    struct live_changes changes = live_heap_advance(&(struct live_heap){0}, part, epoch, false);

    for (struct live_change change; live_changes_next(&changes, &change);) {
        switch (change.effect) {
        case LIVE_CHANGE_HEAP:
        case LIVE_CHANGE_MAPPINGS:
            live_add(
                table_put(change.effect == LIVE_CHANGE_HEAP ? &remainder->live : &remainder->mapped,
                          change.count->stack),
                change.count->amount, change.sign);
            break;
        case LIVE_SURVIVORS:
            *array_add(&remainder->last.counts) = *change.count;
            break;
        case LIVE_DROP_SURVIVORS:
            remainder->last.counts.count = 0;
            break;
        case LIVE_EMPTY_HEAP:
            table_free(&remainder->live);
            break;
        default:
            break;
        }
    }
}

static void fold_row(struct store_writer *writer, struct table *remainders, sqlite3_stmt *row)
{
    uint32_t epoch = column_id(row, 0);
    struct remainder *remainder = table_put(remainders, column_number(row, 1));
    int mode = heap_mode_named(column_text(row, 2));
    struct process_epoch part = {.mode = mode < 0 ? HEAP_OFF : (enum heap_mode)mode,
                                 .rebased = column_number(row, 3)};
    const void *counts = sqlite3_column_blob(row, 4);
    struct process_epoch *last = &remainder->last;

    remainder->live.value_size = remainder->mapped.value_size = sizeof(struct quantity);
    if (mode < 0 || counts_decode(counts, (size_t)sqlite3_column_bytes(row, 4), epoch,
                                  live_heap_metrics(), &part))
        writer_check(writer, SQLITE_CORRUPT);
    fold_counts(remainder, &part, epoch);
    array_free(&part.counts);
    last->process = column_id(row, 1);
    last->mode = part.mode;
    last->ended = column_number(row, 5);
    last->sample_bytes = column_number(row, 6);
    if (column_number(row, 7))
        last->memory = (struct memory_use){column_number(row, 7), column_number(row, 8),
                                           column_number(row, 9), column_number(row, 10)};
}

static sqlite3_stmt *prepare(struct store_writer *writer, const char *sql)
{
    sqlite3_stmt *statement = NULL;

    writer_check(writer, sqlite3_prepare_v2(writer->database.handle, sql, -1, &statement, NULL));
    return statement;
}

static void fold_epochs(struct store_writer *writer, uint32_t horizon, struct table *remainders)
{
    sqlite3_stmt *row = prepare(
        writer,
        "SELECT epoch, process, mode, rebased, counts, ended, sample_bytes, rss, anonymous, "
        "swapped, data FROM process_epoch WHERE epoch <= ? ORDER BY epoch");
    int code = SQLITE_OK;

    sqlite3_bind_int64(row, 1, horizon);
    while (!writer->failure && (code = sqlite3_step(row)) == SQLITE_ROW)
        fold_row(writer, remainders, row);
    writer_check(writer, code);
    sqlite3_finalize(row);
}

/* The births are no longer told apart: no selection can cut through them. */
static void list_sums(const struct table *sums, enum metric metric, uint32_t horizon,
                      struct process_epoch *part)
{
    table_each (slot, sums) {
        const struct quantity *sum = table_value(sums, slot);
        struct count count = {
            .metric = metric,
            .stack = (uint32_t)table_key(sums, slot),
            .born_first = horizon,
            .born_last = horizon,
            .amount = sum->samples ? *sum : quantity_exact(*sum),
        };

        if (!live_is_empty(sum))
            *array_add(&part->counts) = count;
    }
}

static void put_base(struct store_writer *writer, uint32_t horizon, struct remainder *remainder)
{
    struct process_epoch *part = &remainder->last;
    struct quantity sum = {0};

    if (!part->ended) {
        list_sums(&remainder->live, METRIC_BASE, horizon, part);
        list_sums(&remainder->mapped, METRIC_MAPPED, horizon, part);
        part->rebased = true;
        writer_put_part(writer, horizon, part, &sum);
    }
    array_free(&part->counts);
    table_free(&remainder->live);
    table_free(&remainder->mapped);
}

static void run_with(struct store_writer *writer, const char *sql, const uint32_t *values,
                     size_t count)
{
    sqlite3_stmt *statement = prepare(writer, sql);

    for (size_t i = 0; statement && i < count; i++) {
        sqlite3_bind_int64(statement, 1, values[i]);
        writer_step(writer, statement);
    }
    sqlite3_finalize(statement);
}

static void delete_each(struct store_writer *writer, const char *sql, const struct id_list *ids)
{
    run_with(writer, sql, ids->list.items, ids->list.count);
}

static void delete_definitions(struct store_writer *writer, const struct forgotten *forgotten)
{
    delete_each(writer, "DELETE FROM process WHERE id = ?", &forgotten->processes);
    delete_each(writer, "DELETE FROM thread WHERE process = ?", &forgotten->processes);
    delete_each(writer, "DELETE FROM stack WHERE id = ?", &forgotten->stacks);
    delete_each(writer, "DELETE FROM location WHERE id = ?", &forgotten->locations);
    delete_each(writer, "DELETE FROM line WHERE location = ?", &forgotten->locations);
    delete_each(writer, "DELETE FROM name WHERE id = ?", &forgotten->names);
    delete_each(writer, "DELETE FROM module WHERE id = ?", &forgotten->modules);
    writer_run(writer, "DELETE FROM mapping WHERE process NOT IN (SELECT id FROM process) "
                       "OR module NOT IN (SELECT id FROM module UNION SELECT 0)");
    array_each (number, &forgotten->locations.list)
        table_remove(&writer->locations, *number);
    array_each (number, &forgotten->names.list)
        table_remove(&writer->names, *number);
    array_each (id, &forgotten->stacks.list)
        table_remove(&writer->scan_stacks, *id);
}

static uint64_t number_of_scan(struct scan_key key)
{
    return (uint64_t)key.process << 32 | key.epoch;
}

/* The scans that stay keep their epochs' numbers, though those epochs are gone. */
static void drop_scans(struct store_writer *writer, const struct forgotten *forgotten)
{
    struct table staying = TABLE_OF(bool);
    sqlite3_stmt *row = prepare(writer, "SELECT epoch, process FROM scan WHERE epoch <= ?");
    sqlite3_stmt *drops[] = {
        prepare(writer, "DELETE FROM scan WHERE epoch = ? AND process = ?"),
        prepare(writer, "DELETE FROM scan_note WHERE epoch = ? AND process = ?")};
    ARRAY(struct scan_key) leaving = {0};
    int code = SQLITE_OK;

    array_each (key, &forgotten->last_scans)
        table_put(&staying, number_of_scan(*key));
    sqlite3_bind_int64(row, 1, forgotten->horizon);
    while (!writer->failure && (code = sqlite3_step(row)) == SQLITE_ROW) {
        struct scan_key key = {column_id(row, 0), column_id(row, 1)};

        if (!table_find(&staying, number_of_scan(key)))
            *array_add(&leaving) = key;
    }
    writer_check(writer, code);
    sqlite3_finalize(row);
    for (size_t i = 0; i < COUNT_OF(drops); i++) {
        array_each (key, &leaving) {
            sqlite3_bind_int64(drops[i], 1, key->epoch);
            sqlite3_bind_int64(drops[i], 2, key->process);
            writer_step(writer, drops[i]);
        }
        sqlite3_finalize(drops[i]);
    }
    array_free(&leaving);
    table_free(&staying);
}

int store_forget(struct store_writer *writer, const struct forgotten *forgotten,
                 struct error *error)
{
    static const char *const drops[] = {
        "DELETE FROM process_epoch WHERE epoch <= ?",
        "DELETE FROM scope_epoch WHERE epoch <= ?",
        "DELETE FROM scope_call WHERE epoch <= ?",
        ("REPLACE INTO meta SELECT 'dropped_snapshots', snapshot FROM mark "
         "WHERE epoch <= ? AND snapshot ORDER BY snapshot DESC LIMIT 1"),
        "DELETE FROM mark WHERE epoch <= ?",
        ("REPLACE INTO child SELECT ?1, pid, ancestor, memory, name FROM (SELECT max(epoch), * "
         "FROM child WHERE epoch <= ?1 GROUP BY pid) WHERE memory"),
        "DELETE FROM child WHERE epoch < ?",
        "DELETE FROM epoch WHERE number < ?",
        /* An early loss taints every later figure. */
        ("REPLACE INTO loss SELECT ?1, sum(count), name FROM loss WHERE epoch <= ?1 GROUP BY name"),
        "DELETE FROM loss WHERE epoch < ?",
    };
    struct table remainders = TABLE_OF(struct remainder);

    writer_run(writer, "BEGIN");
    fold_epochs(writer, forgotten->horizon, &remainders);
    for (size_t i = 0; i < COUNT_OF(drops); i++)
        run_with(writer, drops[i], &forgotten->horizon, 1);
    table_each (slot, &remainders)
        put_base(writer, forgotten->horizon, table_value(&remainders, slot));
    table_free(&remainders);
    drop_scans(writer, forgotten);
    writer_put_meta(writer, "base_epoch", forgotten->horizon);
    delete_definitions(writer, forgotten);
    writer_run(writer, "COMMIT; PRAGMA wal_checkpoint(PASSIVE)");
    return writer_outcome(writer, error);
}
