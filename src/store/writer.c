#include "store/writer.h"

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

#define AS_DEFINITION(id, name, columns, options) \
    [id] = {name, "CREATE TABLE " name " (" columns ") " options},
static const struct {
    const char *name;
    const char *create;
} tables[TABLE_COUNT] = {TABLES(AS_DEFINITION)};

static const char *const side_files[] = {"-wal", "-shm"};

void writer_check(struct store_writer *writer, int code)
{
    if (writer->failure || code == SQLITE_OK || code == SQLITE_DONE)
        return;
    writer->failure = code;
    writer->system_error = errno;
}

void writer_run(struct store_writer *writer, const char *sql)
{
    errno = 0;
    if (!writer->failure)
        writer_check(writer, database_run(&writer->database, sql));
}

int writer_outcome(const struct store_writer *writer, struct error *error)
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

void writer_step(struct store_writer *writer, sqlite3_stmt *statement)
{
    errno = 0;
    if (!writer->failure)
        writer_check(writer, sqlite3_step(statement));
    sqlite3_reset(statement);
}

void writer_insert(struct store_writer *writer, enum table_id table, struct sql_row row)
{
    sqlite3_stmt *statement = writer->inserts[table];
    int column = 1;

    for (size_t i = 0; i < row.number_count; i++)
        writer_check(writer, sqlite3_bind_int64(statement, column++, (int64_t)row.numbers[i]));
    for (size_t i = 0; i < COUNT_OF(row.texts) && row.texts[i]; i++)
        writer_check(writer,
                     sqlite3_bind_text(statement, column++, row.texts[i], -1, SQLITE_STATIC));
    for (size_t i = 0; i < COUNT_OF(row.blobs) && row.blobs[i]; i++)
        writer_check(writer, sqlite3_bind_blob64(statement, column++, row.blobs[i]->bytes.items,
                                                 row.blobs[i]->bytes.count, SQLITE_STATIC));
    writer_step(writer, statement);
}

void writer_put_meta(struct store_writer *writer, const char *key, uint64_t value)
{
    sqlite3_stmt *statement = writer->inserts[TABLE_META];

    writer_check(writer, sqlite3_bind_text(statement, 1, key, -1, SQLITE_STATIC));
    writer_check(writer, sqlite3_bind_int64(statement, 2, (int64_t)value));
    writer_step(writer, statement);
}

static void prepare_insert(struct store_writer *writer, enum table_id table)
{
    static const char marks[] = "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,"
                                "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?";
    sqlite3 *handle = writer->database.handle;
    char *sql = text_format("SELECT * FROM %s", tables[table].name);
    sqlite3_stmt *all = NULL;

    writer_check(writer, sqlite3_prepare_v2(handle, sql, -1, &all, NULL));
    free(sql);
    sql = text_format("REPLACE INTO %s VALUES (%.*s)", tables[table].name,
                      2 * sqlite3_column_count(all) - 1, marks);
    writer_check(writer, sqlite3_prepare_v2(handle, sql, -1, &writer->inserts[table], NULL));
    sqlite3_finalize(all);
    free(sql);
}

static void create_schema(struct store_writer *writer)
{
    char *path = text_format("/proc/self/fd/%d/%s", writer->place.directory, writer->place.name);
    char *identity = text_format("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                 RECORDING_APPLICATION_ID, RECORDING_VERSION);

    writer_check(writer, database_open(&writer->database, path, SQLITE_OPEN_READWRITE));
    writer_run(writer, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = NORMAL;"
                       "PRAGMA temp_store = MEMORY; BEGIN");
    writer_run(writer, identity);
    for (int table = 0; table < TABLE_COUNT; table++)
        writer_run(writer, tables[table].create);
    writer_run(writer, "COMMIT");
    for (int table = 0; table < TABLE_COUNT && !writer->failure; table++)
        prepare_insert(writer, table);
    free(identity);
    free(path);
}

/* SQLite would use whatever file had the name, so we make them ourselves. */
static int create_side_files(const struct store_writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(side_files); i++) {
        int fd = safe_path_create(&writer->place, side_files[i], RECORDING_MODE);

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
        result = safe_path_remove(&writer->place, side_files[i]);
    return result;
}

static int create_files(struct store_writer *writer, struct error *error)
{
    writer->fd = safe_path_create(&writer->place, "", RECORDING_MODE);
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
    writer_run(writer, "PRAGMA journal_mode = WAL");
    return writer_outcome(writer, error);
}

static bool is_being_written(const struct safe_path *place)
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
    writer->names = writer->locations = writer->scan_stacks = TABLE_OF(bool);
    writer->processes = TABLE_OF(struct stored_process);
    int result = safe_path_find(path, &writer->place, error);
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
        int result = safe_path_remove(&writer->place, "");

        result = result ? output_error(error, result, writer->path) : create_files(writer, error);
        if (result)
            return result;
    }
    writer->started = true;

    char *command = text_printable(command_line ? command_line : "");
    writer_run(writer, "BEGIN");
    writer_insert(writer, TABLE_META,
                  (struct sql_row){.texts = {"memtrace_version", MEMTRACE_VERSION}});
    writer_insert(writer, TABLE_META, (struct sql_row){.texts = {"command_line", command}});
    writer_put_meta(writer, "start_unix_ns", unix_ns);
    writer_put_meta(writer, "interval_ns", interval_ns);
    writer_put_meta(writer, "finished", 0);
    writer_run(writer, "COMMIT; PRAGMA wal_checkpoint(PASSIVE)");
    free(command);
    return writer_outcome(writer, error);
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
    writer_put_meta(writer, "finished", 1);
    if (writer_in_transaction(writer))
        writer_run(writer, "COMMIT");
    writer_run(writer, "PRAGMA wal_checkpoint(PASSIVE)");

    int code = writer->failure ? SQLITE_OK : make_one_file(writer);
    if (code == SQLITE_BUSY)
        log_line("another program has %s open; keep its -wal file with it", writer->path);
    else
        writer_check(writer, code);
    return writer_outcome(writer, error);
}

void store_writer_close(struct store_writer *writer)
{
    if (!writer)
        return;
    database_close(&writer->database);
    if (writer->fd >= 0) {
        if (!writer->started) {
            remove_side_files(writer);
            safe_path_remove(&writer->place, "");
        }
        close(writer->fd);
    }
    safe_path_close(&writer->place);
    table_free(&writer->names);
    table_free(&writer->locations);
    table_free(&writer->scan_stacks);
    table_free(&writer->processes);
    array_free(&writer->blob.bytes);
    array_free(&writer->sizes.bytes);
    free(writer->path);
    free(writer);
}
