/* Marks on their way from the probes to their epochs. */
#pragma once

#include "trace/events/stacks.h"

struct marks *marks_new(struct process_table *processes, struct stacks *stacks);
void marks_free(struct marks *marks);
void marks_take(struct marks *marks, const struct traced_process *process,
                const struct mark_event *event);
/* Adds a mark that needs no label and no cut. */
void marks_add_plain(struct marks *marks, struct mark mark, uint64_t time, uint32_t epoch);
/* Sorts what is waiting. Comes before the epochs of a drain take theirs. */
void marks_sort(struct marks *marks);
/* Moves an epoch's marks into it, from `*next` on. If one of them closed it, sets its end. */
void marks_drain(struct marks *marks, size_t *next, struct epoch *epoch);
/* Drops those before `next`. */
void marks_forget(struct marks *marks, size_t next);
