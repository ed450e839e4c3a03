/* Finds and reads the counters that may keep pace with a process's work: the kernel's count of its
 * reads and writes, and the words of its memory that only ever rise. Among
 * those are jemalloc's bytes for each thread, and most servers' own statistics. */
#pragma once

#include "trace/estimate/pace.h"

#include <sys/types.h>

/* All zeroes is an empty set. */
struct work_counters {
    ARRAY(struct work_counter) list;
    ARRAY(struct copied_page) copies; /* during a search */
    uint64_t thread_pointers[PACE_THREADS];
};

/* A search copies the static and thread-local data, and a little of the heap if asked to. Its end
 * adds the words that have risen since. It brings no page in. `thread_pointers` has PACE_THREADS
 * entries, of which any may be 0. */
void work_counters_begin_search(struct work_counters *counters, pid_t thread,
                                const __u64 *thread_pointers, bool takes_heap);
void work_counters_end_search(struct work_counters *counters, pid_t thread);
bool work_counters_have_words(const struct work_counters *counters);
/* Reads them at the start or the end of a window, and drops those that have fallen. */
void work_counters_read(struct work_counters *counters, pid_t thread, bool is_end);
/* Weighs the window that had `work` between the last two readings. */
struct sample_weight work_counters_weigh(struct work_counters *counters, struct pace_work work,
                                         struct pace *pace, const struct window_facts *window);
void work_counters_free(struct work_counters *counters);
