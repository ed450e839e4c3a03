/* What the files that write a recording share. */
#pragma once

#include "base/output.h"
#include "store/codec.h"
#include "store/database.h"
#include "store/schema.h"
#include "store/store.h"

/* What a process's rows have said so far. */
struct stored_process {
    struct quantity live; /* the running sum */
    struct memory_use memory;
    enum heap_mode mode;
    bool has_survivors;
};

struct store_writer {
    char *path;
    struct safe_path place;
    int fd; /* locked while we write; closing it would also drop SQLite's locks */
    bool started;
    struct database database;
    sqlite3_stmt *inserts[TABLE_COUNT];
    int failure;        /* SQLite's code for the first one; nothing is written after it */
    int system_error;   /* its errno */
    struct table names; /* the numbers of those that are in the file, as the next */
    struct table locations;
    struct table scan_stacks; /* likewise their ids */
    struct table processes;   /* id to struct stored_process, until it ends */
    bool has_sampling;        /* in the file, as the next */
    bool has_heap;
    struct blob blob;
    struct blob sizes;
};

/* A row's columns are its numbers, then its texts, then its blobs. */
struct sql_row {
    const uint64_t *numbers;
    size_t number_count;
    const char *texts[6];
    const struct blob *blobs[2];
};

#define NUMBERS(...)                            \
    .numbers = (const uint64_t[]){__VA_ARGS__}, \
    .number_count = sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

/* These note the first failure, which `writer_outcome` gives. `code` is SQLite's. */
void writer_check(struct store_writer *writer, int code);
void writer_run(struct store_writer *writer, const char *sql);
void writer_step(struct store_writer *writer, sqlite3_stmt *statement);
void writer_insert(struct store_writer *writer, enum table_id table, struct sql_row row);
void writer_put_meta(struct store_writer *writer, const char *key, uint64_t value);
int writer_outcome(const struct store_writer *writer, struct error *error);

/* `sum` is the process's running sum, and is brought up to date. */
void writer_put_part(struct store_writer *writer, uint32_t epoch, const struct process_epoch *part,
                     struct quantity *sum);

static inline bool writer_in_transaction(const struct store_writer *writer)
{
    return !sqlite3_get_autocommit(writer->database.handle);
}
