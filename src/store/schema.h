/* The tables of a recording, as docs/reference/recording.md describes them. */
#pragma once

#include "model/scan.h"

/* The fields of `struct sampling` that are numbers in the table "meta", under their own names. */
// clang-format off
#define SAMPLING_KEYS(X) \
    X(frequency) X(fault_period) X(min_size) X(max_size) X(mappings) X(heap_by_thread) \
    X(whole_machine) X(free_stacks) X(scans) X(only_scans)
// clang-format on

#define CALL_FIGURES "allocations INT, frees INT, requested INT, added INT, peak INT, largest INT"

/* The figures of `struct scan_summary` but for its parts: column, field */
#define SCAN_FIGURES(X)                      \
    X(duration_ns, duration_ns)              \
    X(cpu_ns, cpu_ns)                        \
    X(rss, memory.rss)                       \
    X(anonymous, memory.anonymous)           \
    X(swapped, memory.swapped)               \
    X(data, memory.data)                     \
    X(threads, threads)                      \
    X(stacks, stacks)                        \
    X(in_use_blocks, in_use.blocks)          \
    X(in_use_bytes, in_use.bytes)            \
    X(header_bytes, header_bytes)            \
    X(census_gain, census_gain)              \
    X(lost_blocks, lost.blocks)              \
    X(lost_bytes, lost.bytes)                \
    X(certain_blocks, certainly_lost.blocks) \
    X(certain_bytes, certainly_lost.bytes)

#define AS_FIGURE_COLUMN(column, field) #column " INT, "
#define AS_PART_COLUMN(id, name, ...) "part_" name " INT, "
#define SCAN_COLUMNS SCAN_FIGURES(AS_FIGURE_COLUMN) MEMORY_PARTS(AS_PART_COLUMN)

/* id, name, columns, what follows them */
#define TABLES(X)                                                                                  \
    X(TABLE_META, "meta", "key TEXT PRIMARY KEY, value", "WITHOUT ROWID")                          \
    X(TABLE_PROCESS, "process",                                                                    \
      "id INTEGER PRIMARY KEY, parent INT, pid INT, actual_is_exact INT, from_start INT, "         \
      "name TEXT, command_line TEXT, allocator TEXT, cgroup TEXT, alias_of TEXT, "                 \
      "missing_frames TEXT",                                                                       \
      "")                                                                                          \
    X(TABLE_THREAD, "thread", "process INT, thread INT, name TEXT, PRIMARY KEY (process, thread)", \
      "WITHOUT ROWID")                                                                             \
    X(TABLE_MODULE, "module", "id INTEGER PRIMARY KEY, path TEXT, build_id TEXT", "")              \
    X(TABLE_MAPPING, "mapping",                                                                    \
      "epoch INT, process INT, module INT, start_address INT, end_address INT, "                   \
      "file_offset INT, bias INT",                                                                 \
      "")                                                                                          \
    X(TABLE_SCOPE, "scope", "id INTEGER PRIMARY KEY, name TEXT, value TEXT", "")                   \
    X(TABLE_NAME, "name", "id INTEGER PRIMARY KEY, text TEXT", "")                                 \
    X(TABLE_LOCATION, "location",                                                                  \
      "id INTEGER PRIMARY KEY, module INT, address INT, named INT, kind INT", "")                  \
    X(TABLE_LINE, "line",                                                                          \
      "location INT, depth INT, function INT, file INT, line INT, PRIMARY KEY (location, depth)",  \
      "WITHOUT ROWID")                                                                             \
    X(TABLE_STACK, "stack",                                                                        \
      "id INTEGER PRIMARY KEY, process INT, thread INT, scope INT, ending TEXT, frames BLOB", "")  \
    X(TABLE_EPOCH, "epoch",                                                                        \
      "number INTEGER PRIMARY KEY, start_ns INT, end_ns INT, ends_interval INT", "")               \
    X(TABLE_LOSS, "loss", "epoch INT, count INT, name TEXT, PRIMARY KEY (epoch, name)",            \
      "WITHOUT ROWID")                                                                             \
    X(TABLE_PROCESS_EPOCH, "process_epoch",                                                        \
      "epoch INT, process INT, ended INT, rebased INT, peak_actual INT, largest_request INT, "     \
      "older_frees INT, failed_allocations INT, rss INT, anonymous INT, swapped INT, data INT, "   \
      "cost_ns INT, work_ns INT, windows INT, sample_bytes INT, watched_growth INT, events INT, "  \
      "paused INT, allocations INT, allocated_requested INT, allocated_actual INT, "               \
      "frees INT, freed_requested INT, freed_actual INT, "                                         \
      "live_blocks INT, live_requested INT, live_actual INT, mode TEXT, counts BLOB, sizes BLOB, " \
      "PRIMARY KEY (epoch, process)",                                                              \
      "")                                                                                          \
    X(TABLE_SCOPE_EPOCH, "scope_epoch",                                                            \
      "epoch INT, process INT, scope INT, calls INT, " CALL_FIGURES ", "                           \
      "PRIMARY KEY (epoch, process, scope)",                                                       \
      "WITHOUT ROWID")                                                                             \
    X(TABLE_SCOPE_CALL, "scope_call",                                                              \
      "epoch INT, process INT, scope INT, position INT, number INT, thread INT, returned INT, "    \
      "start_ns INT, end_ns INT, " CALL_FIGURES ", PRIMARY KEY (epoch, process, scope, position)", \
      "WITHOUT ROWID")                                                                             \
    X(TABLE_SCAN, "scan",                                                                          \
      "epoch INT, process INT, time_ns INT, depth INT, taken_ns INT, " SCAN_COLUMNS                \
      "allocator TEXT, sums BLOB, witnesses BLOB, "                                                \
      "PRIMARY KEY (epoch, process)",                                                              \
      "")                                                                                          \
    X(TABLE_SCAN_NOTE, "scan_note",                                                                \
      "epoch INT, process INT, position INT, kind INT, text TEXT, "                                \
      "PRIMARY KEY (epoch, process, position)",                                                    \
      "")                                                                                          \
    X(TABLE_CHILD, "child",                                                                        \
      "epoch INT, pid INT, ancestor INT, memory INT, name TEXT, PRIMARY KEY (epoch, pid)",         \
      "WITHOUT ROWID")                                                                             \
    X(TABLE_MARK, "mark",                                                                          \
      "epoch INT, position INT, snapshot INT, merged INT, process INT, time_ns INT, event INT, "   \
      "stack INT, has_result INT, result INT, size INT, repeats INT, kind TEXT, label TEXT, "      \
      "PRIMARY KEY (epoch, position)",                                                             \
      "WITHOUT ROWID")

#define AS_TABLE_ID(id, ...) id,
enum table_id {
    TABLES(AS_TABLE_ID) TABLE_COUNT
};
