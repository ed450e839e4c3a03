/* A connection to SQLite that touches only the files that it is meant to. */
#pragma once

#include <sqlite3.h>

#define RECORDING_APPLICATION_ID 0x6d747263 /* "mtrc" */
#define RECORDING_VERSION 1

/* Must not move while it is open. All zeroes is a closed one. */
struct database {
    sqlite3 *handle;
    sqlite3_vfs vfs;
    char vfs_name[40];
};

/* `path` is absolute and is used as it is. Returns SQLite's code; close it whatever that is. */
int database_open(struct database *database, const char *path, int flags);
int database_run(struct database *database, const char *sql);
/* Finalizes the statements too. */
void database_close(struct database *database);
