#include "store/database.h"

#include <stdio.h>
#include <string.h>

#define BUSY_TIMEOUT_MS 2000

/* SQLite would resolve /proc/self/fd/N, and so let go of the directory that we hold. It opens the
 * last component with O_NOFOLLOW, for its side files too. */
static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    (void)vfs;
    return snprintf(out, (size_t)size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* A recording never has a rollback journal. Playing back a planted one would change the recording,
 * and can delete a file that the journal names. */
static int ignore_journal(sqlite3_vfs *vfs, const char *path, int flags, int *found)
{
    static const char suffix[] = "-journal";
    const char *last = strrchr(path, '-');

    if (last && !strcmp(last, suffix)) {
        *found = 0;
        return SQLITE_OK;
    }
    return sqlite3_vfs_find(NULL)->xAccess(vfs, path, flags, found);
}

int database_open(struct database *database, const char *path, int flags)
{
    const sqlite3_vfs *standard = sqlite3_vfs_find(NULL);

    if (!standard)
        return SQLITE_ERROR;
    snprintf(database->vfs_name, sizeof(database->vfs_name), "memtrace-%p", (void *)database);
    database->vfs = *standard;
    database->vfs.zName = database->vfs_name;
    database->vfs.xFullPathname = keep_path;
    database->vfs.xAccess = ignore_journal;
    sqlite3_vfs_register(&database->vfs, 0);

    int code =
        sqlite3_open_v2(path, &database->handle, flags | SQLITE_OPEN_NOMUTEX, database->vfs_name);
    return code ? code : sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
}

int database_run(struct database *database, const char *sql)
{
    return sqlite3_exec(database->handle, sql, NULL, NULL, NULL);
}

void database_close(struct database *database)
{
    sqlite3_stmt *statement;

    while (database->handle && (statement = sqlite3_next_stmt(database->handle, NULL)))
        sqlite3_finalize(statement);
    sqlite3_close(database->handle);
    if (database->vfs.zName)
        sqlite3_vfs_unregister(&database->vfs);
    memset(database, 0, sizeof(*database));
}
