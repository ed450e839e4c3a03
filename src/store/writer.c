#include "codec.h"
#include "database.h"
#include "output.h"
#include "schema.h"
#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Command lines and addresses are not for every user of the machine. */
#define RECORDING_MODE 0600
#define READER_WAIT_MS 3000
#define READER_POLL_MS 50

struct store_writer {
    char *path;
    struct place place;
    int fd; /* locked while we write; closing it would also drop SQLite's locks */
    bool started;
    struct database database;
    sqlite3_stmt *inserts[TABLE_COUNT];
    int failure;      /* SQLite's code for the first one; nothing is written after it */
    int system_error; /* its errno */
    size_t names;     /* how many of the catalog's are written, as the next */
    size_t locations;
    struct table live; /* process id to struct quantity */
    struct blob blob;
};

#define AS_DEFINITION(id, name, columns, options) \
    [id] = {name, "CREATE TABLE " name " (" columns ") " options},
static const struct {
    const char *name;
    const char *create;
} tables[TABLE_COUNT] = {TABLES(AS_DEFINITION)};

static const char *const side_files[] = {"-wal", "-shm"};

static void check(struct store_writer *writer, int code)
{
    if (writer->failure || code == SQLITE_OK || code == SQLITE_DONE)
        return;
    writer->failure = code;
    writer->system_error = errno;
}

static void run(struct store_writer *writer, const char *sql)
{
    errno = 0;
    if (!writer->failure)
        check(writer, database_run(&writer->database, sql));
}

static int outcome(const struct store_writer *writer, struct error *error)
{
    int failure = writer->failure;

    if (!failure)
        return 0;
    if (failure == SQLITE_FULL)
        return output_error(error, -ENOSPC, writer->path);
    if ((failure == SQLITE_IOERR || failure == SQLITE_CANTOPEN) && writer->system_error)
        return output_error(error, -writer->system_error, writer->path);
    error_set(error, -EIO, "cannot write %s: %s", writer->path, sqlite3_errstr(failure));
    return error_remedy(error, -EIO, "record to a local disk, and let nothing else write the file");
}

/* A row's columns are its numbers, then its texts, then its blob. */
struct row {
    const uint64_t *numbers;
    size_t number_count;
    const char *texts[3];
    const struct blob *blob;
};

#define NUMBERS(...)                            \
    .numbers = (const uint64_t[]){__VA_ARGS__}, \
    .number_count = sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

static void step(struct store_writer *writer, sqlite3_stmt *statement)
{
    errno = 0;
    if (!writer->failure)
        check(writer, sqlite3_step(statement));
    sqlite3_reset(statement);
}

static void insert(struct store_writer *writer, enum table_id table, struct row row)
{
    sqlite3_stmt *statement = writer->inserts[table];
    int column = 1;

    for (size_t i = 0; i < row.number_count; i++)
        check(writer, sqlite3_bind_int64(statement, column++, (int64_t)row.numbers[i]));
    for (size_t i = 0; i < COUNT_OF(row.texts) && row.texts[i]; i++)
        check(writer, sqlite3_bind_text(statement, column++, row.texts[i], -1, SQLITE_STATIC));
    if (row.blob)
        check(writer, sqlite3_bind_blob64(statement, column, row.blob->bytes.items,
                                          row.blob->bytes.count, SQLITE_STATIC));
    step(writer, statement);
}

static void put_meta_number(struct store_writer *writer, const char *key, uint64_t value)
{
    sqlite3_stmt *statement = writer->inserts[TABLE_META];

    check(writer, sqlite3_bind_text(statement, 1, key, -1, SQLITE_STATIC));
    check(writer, sqlite3_bind_int64(statement, 2, (int64_t)value));
    step(writer, statement);
}

static void prepare_insert(struct store_writer *writer, enum table_id table)
{
    static const char marks[] = "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?";
    sqlite3 *handle = writer->database.handle;
    char *sql = text_format("SELECT * FROM %s", tables[table].name);
    sqlite3_stmt *all = NULL;

    check(writer, sqlite3_prepare_v2(handle, sql, -1, &all, NULL));
    free(sql);
    sql = text_format("REPLACE INTO %s VALUES (%.*s)", tables[table].name,
                      2 * sqlite3_column_count(all) - 1, marks);
    check(writer, sqlite3_prepare_v2(handle, sql, -1, &writer->inserts[table], NULL));
    sqlite3_finalize(all);
    free(sql);
}

static void create_schema(struct store_writer *writer)
{
    char *path = text_format("/proc/self/fd/%d/%s", writer->place.directory, writer->place.name);
    char *identity = text_format("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                 RECORDING_APPLICATION_ID, RECORDING_VERSION);

    check(writer, database_open(&writer->database, path, SQLITE_OPEN_READWRITE));
    run(writer, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = NORMAL;"
                "PRAGMA temp_store = MEMORY; BEGIN");
    run(writer, identity);
    for (int table = 0; table < TABLE_COUNT; table++)
        run(writer, tables[table].create);
    run(writer, "COMMIT");
    for (int table = 0; table < TABLE_COUNT && !writer->failure; table++)
        prepare_insert(writer, table);
    free(identity);
    free(path);
}

/* SQLite would use whatever file had the name, so we make them ourselves. */
static int create_side_files(const struct store_writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(side_files); i++) {
        int fd = place_create(&writer->place, side_files[i], RECORDING_MODE);

        if (fd < 0)
            return fd;
        close(fd);
    }
    return 0;
}

static int remove_side_files(const struct store_writer *writer)
{
    int result = 0;

    for (size_t i = 0; i < COUNT_OF(side_files) && !result; i++)
        result = place_remove(&writer->place, side_files[i]);
    return result;
}

static int create_files(struct store_writer *writer, struct error *error)
{
    writer->fd = place_create(&writer->place, "", RECORDING_MODE);
    if (writer->fd < 0)
        return output_error(error, writer->fd, writer->path);
    flock(writer->fd, LOCK_EX | LOCK_NB);

    int result = remove_side_files(writer);
    if (!result) {
        create_schema(writer);
        result = create_side_files(writer);
    }
    if (result)
        return output_error(error, result, writer->path);
    run(writer, "PRAGMA journal_mode = WAL");
    return outcome(writer, error);
}

static bool is_being_written(const struct place *place)
{
    int fd = openat(place->directory, place->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

    if (fd >= 0)
        close(fd);
    return locked;
}

static int check_replaceable(const struct store_writer *writer, const struct stat *status,
                             bool force, struct error *error)
{
    if (!S_ISREG(status->st_mode)) {
        error_set(error, -EINVAL, "cannot record to %s: it is no regular file", writer->path);
        return error_remedy(error, -EINVAL, "name a file, or use --no-record; --json can stream");
    }
    if (is_being_written(&writer->place)) {
        error_set(error, -EBUSY, "another memtrace is recording to %s", writer->path);
        return error_remedy(error, -EBUSY, "choose another name with -o");
    }
    if (!force) {
        error_set(error, -EEXIST, "%s already exists", writer->path);
        return error_remedy(error, -EEXIST, "choose another name with -o, or add --force");
    }
    if (faccessat(writer->place.directory, ".", W_OK, AT_EACCESS))
        return output_error(error, -errno, writer->path);
    return 0;
}

int store_create(const char *path, bool force, struct store_writer **out, struct error *error)
{
    *out = NULL;
    if (!strcmp(path, "/dev/null"))
        return 0;

    struct store_writer *writer = memory_new(1, sizeof(*writer));
    struct stat status;

    writer->path = text_copy(path);
    writer->fd = -1;
    writer->live = TABLE_OF(struct quantity);
    int result = place_find(path, &writer->place, error);
    if (!result &&
        fstatat(writer->place.directory, writer->place.name, &status, AT_SYMLINK_NOFOLLOW))
        result = create_files(writer, error);
    else if (!result)
        result = check_replaceable(writer, &status, force, error);

    if (result)
        store_writer_close(writer);
    else
        *out = writer;
    return result;
}

int store_start(struct store_writer *writer, uint64_t unix_ns, uint64_t interval_ns,
                const char *command_line, struct error *error)
{
    if (writer->fd < 0) {
        int result = place_remove(&writer->place, "");

        result = result ? output_error(error, result, writer->path) : create_files(writer, error);
        if (result)
            return result;
    }
    writer->started = true;

    char *command = text_printable(command_line ? command_line : "");
    run(writer, "BEGIN");
    insert(writer, TABLE_META, (struct row){.texts = {"memtrace_version", MEMTRACE_VERSION}});
    insert(writer, TABLE_META, (struct row){.texts = {"command_line", command}});
    put_meta_number(writer, "start_unix_ns", unix_ns);
    put_meta_number(writer, "interval_ns", interval_ns);
    put_meta_number(writer, "finished", 0);
    run(writer, "COMMIT; PRAGMA wal_checkpoint(PASSIVE)");
    free(command);
    return outcome(writer, error);
}

static void put_locations(struct store_writer *writer, const struct catalog *catalog)
{
    while (writer->names < catalog->names.count) {
        const char *name = catalog->names.items[writer->names++];

        insert(writer, TABLE_NAME, (struct row){NUMBERS(writer->names), .texts = {name}});
    }
    while (writer->locations < catalog->locations.count) {
        const struct location *at = &catalog->locations.items[writer->locations++];

        insert(writer, TABLE_LOCATION,
               (struct row){NUMBERS(writer->locations, at->module, at->address, at->named)});
        for (uint32_t depth = 0; depth < at->line_count; depth++) {
            struct source_line line = catalog->lines.items[at->first_line + depth];

            insert(writer, TABLE_LINE,
                   (struct row){
                       NUMBERS(writer->locations, depth, line.function, line.file, line.line)});
        }
    }
}

static void put_definitions(struct store_writer *writer, const struct catalog *catalog,
                            const struct epoch *epoch)
{
    array_each (added, &epoch->new_processes) {
        const struct process_definition *own = catalog_process(catalog, added->id);

        insert(writer, TABLE_PROCESS,
               (struct row){
                   NUMBERS(own->id, own->parent, own->pid, own->actual_is_exact, own->from_start),
                   .texts = {own->name, own->command_line, own->allocator}});
    }
    array_each (added, &epoch->new_modules) {
        const struct module *own = catalog_module(catalog, added->id);

        insert(writer, TABLE_MODULE,
               (struct row){NUMBERS(added->id), .texts = {own->path, own->build_id}});
    }
    array_each (added, &epoch->new_mappings)
        insert(writer, TABLE_MAPPING,
               (struct row){NUMBERS(epoch->number, added->process, added->module, added->start,
                                    added->end, added->offset, added->bias)});
    put_locations(writer, catalog);
    array_each (added, &epoch->new_stacks) {
        const struct stack *own = catalog_stack(catalog, added->id);

        frames_encode(own, &writer->blob);
        insert(writer, TABLE_STACK,
               (struct row){NUMBERS(added->id, own->process, own->thread, own->scope),
                            .texts = {ending_terms[own->ending].name}, .blob = &writer->blob});
    }
}

static struct quantity sum_of(const struct process_epoch *part, enum count_kind kind)
{
    struct quantity sum = {0};

    array_each (count, &part->counts)
        if (count->kind == kind)
            quantity_add(&sum, quantity_of(count), 1);
    return sum;
}

static void put_process_epoch(struct store_writer *writer, uint32_t epoch,
                              const struct process_epoch *part)
{
    struct quantity made = sum_of(part, COUNT_ALLOC), freed = sum_of(part, COUNT_FREE);
    struct quantity *sum = table_put(&writer->live, part->process);
    struct quantity live = sum_of(part, COUNT_SURVIVOR);
    const struct memory_use *memory = &part->memory;

    if (part->mode != HEAP_WINDOWED) {
        quantity_add(sum, made, 1);
        quantity_add(sum, freed, -1);
        quantity_add(sum, sum_of(part, COUNT_UNTRACKED), -1);
    }
    if (part->rebased)
        *sum = sum_of(part, COUNT_BASE);
    quantity_add(&live, *sum, 1);
    counts_encode(part, epoch, &writer->blob);
    insert(writer, TABLE_PROCESS_EPOCH,
           (struct row){NUMBERS(epoch, part->process, part->ended, part->rebased, part->peak_actual,
                                part->largest_request, part->older_frees, part->failed_allocations,
                                memory->rss, memory->anonymous, memory->swapped, memory->data,
                                part->cost_ns, part->work_ns, part->windows, part->sample_bytes,
                                part->watched_growth, made.blocks, made.requested, made.actual,
                                freed.blocks, freed.requested, freed.actual, live.blocks,
                                live.requested, live.actual),
                        .texts = {heap_mode_terms[part->mode].name}, .blob = &writer->blob});
    if (part->ended)
        table_remove(&writer->live, part->process);
}

static bool in_transaction(const struct store_writer *writer)
{
    return !sqlite3_get_autocommit(writer->database.handle);
}

int store_add(struct store_writer *writer, const struct catalog *catalog, const struct epoch *epoch,
              struct error *error)
{
    if (!in_transaction(writer))
        run(writer, "BEGIN");
    put_definitions(writer, catalog, epoch);
    insert(
        writer, TABLE_EPOCH,
        (struct row){NUMBERS(epoch->number, epoch->start_ns, epoch->end_ns, epoch->ends_interval)});
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        if (epoch->losses[loss])
            insert(writer, TABLE_LOSS,
                   (struct row){NUMBERS(epoch->number, epoch->losses[loss]),
                                .texts = {loss_terms[loss].name}});
    array_each (part, &epoch->processes)
        put_process_epoch(writer, epoch->number, part);
    if (epoch->ends_interval)
        run(writer, "COMMIT; PRAGMA wal_checkpoint(PASSIVE)");
    return outcome(writer, error);
}

/* Folds the log into the main file and removes it, which no reader may have open. */
static int make_one_file(struct store_writer *writer)
{
    int code;

    sqlite3_busy_timeout(writer->database.handle, 0);
    for (int waited = 0;; waited += READER_POLL_MS) {
        code = database_run(&writer->database, "PRAGMA journal_mode = MEMORY");
        if (code != SQLITE_BUSY || waited >= READER_WAIT_MS)
            return code;
        sqlite3_sleep(READER_POLL_MS);
    }
}

int store_finish(struct store_writer *writer, struct error *error)
{
    put_meta_number(writer, "finished", 1);
    if (in_transaction(writer))
        run(writer, "COMMIT");
    run(writer, "PRAGMA wal_checkpoint(PASSIVE)");

    int code = writer->failure ? SQLITE_OK : make_one_file(writer);
    if (code == SQLITE_BUSY)
        notice("another program has %s open; keep its -wal file with it", writer->path);
    else
        check(writer, code);
    return outcome(writer, error);
}

void store_writer_close(struct store_writer *writer)
{
    if (!writer)
        return;
    database_close(&writer->database);
    if (writer->fd >= 0) {
        if (!writer->started) {
            remove_side_files(writer);
            place_remove(&writer->place, "");
        }
        close(writer->fd);
    }
    place_close(&writer->place);
    table_free(&writer->live);
    array_free(&writer->blob.bytes);
    free(writer->path);
    free(writer);
}
