/* A connection to SQLite that touches only the files that it is meant to. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#define RECORDING_APPLICATION_ID 0x6d747263 /* "mtrc" */
#define RECORDING_VERSION 2
/* The first format that has scans and label frames. */
#define FIRST_VERSION_WITH_SCANS 2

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

static inline uint64_t column_number(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

static inline uint32_t column_id(sqlite3_stmt *row, int column)
{
    return (uint32_t)sqlite3_column_int64(row, column);
}

static inline const char *column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    return text ? text : "";
}
