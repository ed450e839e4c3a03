/* Names for code that a JIT compiler made, from the lines "START SIZE NAME" that its process
 * appends to /tmp/perf-PID.map. Only one thread may use a map at a time. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

/* Past these two the earliest lines are forgotten. That can lose a name, but never changes one. */
#define PERF_MAP_MAX_BYTES (256ULL << 20)
#define PERF_MAP_MAX_LINES (1U << 20)
/* Longer lines are cut. */
#define PERF_MAP_LINE_BYTES 1024

struct perf_map;

/* Notes where the process of a live thread keeps its map, which need not exist yet, so that it can
 * be read after the process has gone. Returns NULL if it has gone already. */
struct perf_map *perf_map_of(pid_t thread);
/* A map in a file that is open and vetted. Takes over the descriptor. */
struct perf_map *perf_map_from(int fd);
struct perf_map *perf_map_hold(struct perf_map *map);
/* Does nothing with NULL. */
void perf_map_release(struct perf_map *map);

/* Reads the lines that were added. Returns NULL, or why the file that is there is not believed. */
const char *perf_map_update(struct perf_map *map);
/* As the process knows it. */
const char *perf_map_path(const struct perf_map *map);
size_t perf_map_count(const struct perf_map *map);
/* The name on the last line that covers the address, or NULL. It holds until the next call, and is
 * not yet safe to print. */
const char *perf_map_name_at(struct perf_map *map, uint64_t address);
