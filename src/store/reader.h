/* What the files that read a recording share. */
#pragma once

#include "store/database.h"
#include "store/store.h"

struct store_reader {
    char *path;
    struct database database;
    struct catalog *catalog;
    struct recording_facts facts;
    struct table names; /* an id in the file to the catalog's number, as the next */
    struct table locations;
    sqlite3_stmt *epochs;
    sqlite3_stmt *losses;
    sqlite3_stmt *parts;
    sqlite3_stmt *scopes;
    sqlite3_stmt *calls;
    sqlite3_stmt *marks;
    struct epoch epoch;
    size_t parts_made; /* entries of `epoch.processes` that own their counts, to be used again */
    unsigned wanted;   /* a bit for each enum metric */
    bool told_of_unknown_loss;
};

/* Takes one row. Returns 0, or -EINVAL if it makes no sense. */
typedef int row_reader(struct store_reader *reader, sqlite3_stmt *row);

/* Opens the file at the reader's path, if it is a recording that this version can read. */
int reader_connect(struct store_reader *reader, struct error *error);
int reader_prepare(struct store_reader *reader, const char *sql, sqlite3_stmt **out,
                   struct error *error);
/* Runs a statement to its end and resets it. `what` names the rows in an error. */
int reader_each(struct store_reader *reader, sqlite3_stmt *statement, row_reader *read,
                const char *what, struct error *error);
