#include "analysis/aggregator/marks.h"

#include <stdlib.h>
#include <string.h>

struct mark_list marks_from(const struct noted_marks *marks, uint64_t epoch)
{
    size_t before = array_count_while(noted, marks, noted->epoch < epoch);

    return (struct mark_list){before < marks->count ? marks->items + before : NULL,
                              marks->count - before};
}

void marks_keep_last(struct noted_marks *marks, size_t count)
{
    if (marks->count <= count)
        return;

    size_t dropped = marks->count - count;
    for (size_t i = 0; i < dropped; i++)
        free(marks->items[i].mark.label);
    marks->count = count;
    marks->dropped += dropped;
    memmove(marks->items, marks->items + dropped, count * sizeof(*marks->items));
}
