/* What the files that read a recording share. */
#pragma once

#include "store/database.h"
#include "store/store.h"

struct store_reader {
    char *path;
    struct database database;
    uint64_t version; /* of the file's format */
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
    sqlite3_stmt *scans; /* these three are NULL in a format without scans */
    sqlite3_stmt *scan_notes;
    sqlite3_stmt *scan_sums;
    sqlite3_stmt *children;  /* likewise */
    struct scan *scan;       /* that is being read */
    struct table last_scans; /* a process and a depth to the epoch of its last selected scan */
    struct epoch epoch;
    struct epoch earlier; /* see `store_earlier_scans` */
    size_t parts_made;    /* entries of `epoch.processes` that own their counts, to be used again */
    unsigned wanted;      /* a bit for each enum metric */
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

/* Does nothing in a format without scans, or a second time. */
int reader_prepare_scans(struct store_reader *reader, struct error *error);
/* Gives the parts of the reader's epoch their scans. */
int reader_add_scans(struct store_reader *reader, struct error *error);
