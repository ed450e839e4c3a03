/* Opens a recording, which may be in use, left by a crash, damaged or made to do harm. */
#include "store/reader.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_VALUE_BYTES (256 << 20)

/* The start of every SQLite file. Numbers are big-endian. */
struct header {
    char magic[16];
    uint8_t page_size[2];
    uint8_t write_version; /* 2 with a write-ahead log */
    uint8_t before_version[41];
    uint32_t user_version;
    uint32_t vacuum;
    uint32_t application_id;
};
_Static_assert(offsetof(struct header, application_id) == 68, "SQLite's file format");

int store_damaged(const struct store_reader *reader, const char *what, struct error *error)
{
    error_set(error, -EINVAL, "%s is damaged: %s", reader->path, what);
    return error_remedy(error, -EINVAL, "copy it again, with its -wal file if it has one");
}

static int cannot_read(const struct store_reader *reader, int code, struct error *error)
{
    error_set(error, code, "cannot read %s: %s", reader->path, strerror(-code));
    return error_remedy(error, code, "name a recording that you may read");
}

static char *uri_of(const char *path, bool immutable)
{
    char *escaped = memory_new(strlen(path) + 1, 3);
    char *out = escaped;

    for (const unsigned char *in = (const unsigned char *)path; *in; in++)
        out += snprintf(out, 4, isalnum(*in) || *in == '/' ? "%c" : "%%%02x", *in);

    char *uri = text_format("file://%s?immutable=%d", escaped, immutable);
    free(escaped);
    return uri;
}

/* The writer can be in this process, and would lose its locks if we closed a descriptor of the
 * file. SQLite puts its own closes off for that reason. */
static int read_start(const char *path, struct header *header)
{
    char *uri = uri_of(path, true);
    struct database database = {0};
    sqlite3_file *file = NULL;
    int result = 0;

    if (database_open(&database, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI))
        result = faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) ? -errno : -EIO;
    else if (sqlite3_file_control(database.handle, "main", SQLITE_FCNTL_FILE_POINTER,
                                  (void *)&file) ||
             !file->pMethods || file->pMethods->xRead(file, header, sizeof(*header), 0))
        header->application_id = 0;
    database_close(&database);
    free(uri);
    return result;
}

static int read_header(const struct store_reader *reader, const char *path, struct header *header,
                       struct error *error)
{
    struct stat status;
    int result = stat(path, &status) ? -errno : 0;

    if (!result && S_ISREG(status.st_mode))
        result = read_start(path, header);
    if (result)
        return cannot_read(reader, result, error);
    if (memcmp(header->magic, "SQLite format 3", sizeof(header->magic)) != 0 ||
        be32toh(header->application_id) != RECORDING_APPLICATION_ID) {
        error_set(error, -EINVAL, "%s is not a memtrace recording", reader->path);
        return error_remedy(error, -EINVAL, "name the file that `memtrace -o FILE` wrote");
    }
    return 0;
}

static int check_version(struct store_reader *reader, sqlite3_stmt *row)
{
    reader->version = column_number(row, 0);
    return reader->version > RECORDING_VERSION ? -EINVAL : 0;
}

/* Leaves a read transaction open, so that all later statements see one state. */
static int connect_to(struct store_reader *reader, const char *path, bool immutable)
{
    char *uri = uri_of(path, immutable);
    int code = database_open(&reader->database, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
    sqlite3 *handle = reader->database.handle;

    free(uri);
    if (code)
        return code;
    /* The schema must not be able to run anything. */
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(handle, NULL);
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    return database_run(&reader->database,
                        "PRAGMA cell_size_check = ON; BEGIN; SELECT count(*) FROM sqlite_schema");
}

static int connect_reader(struct store_reader *reader, const char *path, struct error *error)
{
    struct header header = {0};
    struct stat status;
    int result = read_header(reader, path, &header, error);

    if (result)
        return result;

    /* A main file that was parted from its log is read as it is: SQLite would otherwise create
     * side files, or fail where it cannot. */
    char *log = text_format("%s-wal", path);
    bool has_log = !lstat(log, &status);
    bool usable_log = has_log && S_ISREG(status.st_mode);
    int code = connect_to(reader, path, !usable_log && (has_log || header.write_version == 2));
    if (has_log && (code == SQLITE_CANTOPEN || code == SQLITE_READONLY)) {
        log_line("cannot read %s, so the last interval may be missing", log);
        database_close(&reader->database);
        code = connect_to(reader, path, true);
    }
    free(log);
    if (code == SQLITE_BUSY)
        return cannot_read(reader, -EBUSY, error);
    return code ? store_damaged(reader, sqlite3_errstr(code), error) : 0;
}

int reader_prepare(struct store_reader *reader, const char *sql, sqlite3_stmt **out,
                   struct error *error)
{
    if (sqlite3_prepare_v2(reader->database.handle, sql, -1, out, NULL))
        return store_damaged(reader, sqlite3_errmsg(reader->database.handle), error);
    return 0;
}

int reader_each(struct store_reader *reader, sqlite3_stmt *statement, row_reader *read,
                const char *what, struct error *error)
{
    int code, result = 0;

    while (!result && (code = sqlite3_step(statement)) == SQLITE_ROW)
        result = read(reader, statement);
    sqlite3_reset(statement);
    if (result)
        return store_damaged(reader, what, error);
    return code == SQLITE_DONE ? 0 : store_damaged(reader, sqlite3_errstr(code), error);
}

static int refuse_newer(struct store_reader *reader, struct error *error)
{
    sqlite3_stmt *statement;
    int result = reader_prepare(reader, "PRAGMA user_version", &statement, error);

    if (result || !reader_each(reader, statement, check_version, "", error))
        return result;
    error_set(error, -ENOTSUP, "%s is from a newer memtrace: this one reads formats up to %d",
              reader->path, RECORDING_VERSION);
    return error_remedy(error, -ENOTSUP, "upgrade memtrace to read it");
}

int reader_connect(struct store_reader *reader, struct error *error)
{
    /* A pipe under /proc/self/fd has no real path, and is found to be no recording. */
    char *real = realpath(reader->path, NULL);
    int result = connect_reader(reader, real ? real : reader->path, error);

    free(real);
    return result ? result : refuse_newer(reader, error);
}

void store_reader_close(struct store_reader *reader)
{
    if (!reader)
        return;
    database_close(&reader->database);
    reader->epoch.processes.count = reader->parts_made;
    epoch_clear(&reader->epoch);
    epoch_clear(&reader->earlier);
    table_free(&reader->last_scans);
    free(reader->path);
    free(reader);
}
