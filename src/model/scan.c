#include "model/scan.h"

#include "base/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NOTE 768
/* A machine has thousands of processes, and a note can hold figures of its own. */
#define MOST_SUMMED_NOTES 32

void scan_add_note(struct scan_summary *summary, enum scan_note_kind kind, const char *format, ...)
{
    char text[LONGEST_NOTE];

    FORMAT_INTO(text, format);
    *array_add(&summary->notes) = (struct scan_note){kind, text_copy(text)};
}

struct scan_summary scan_summary_copy(const struct scan_summary *summary)
{
    struct scan_summary copy = *summary;

    array_unshare(&copy.notes);
    array_each (note, &copy.notes)
        note->text = text_copy(note->text);
    return copy;
}

static void add_total(struct block_total *sum, struct block_total term)
{
    sum->blocks += term.blocks;
    sum->bytes += term.bytes;
}

static bool has_note(const struct scan_summary *summary, const struct scan_note *wanted)
{
    array_each (note, &summary->notes)
        if (note->kind == wanted->kind && !strcmp(note->text, wanted->text))
            return true;
    return false;
}

static void add_allocators(struct scan_summary *sum, const char *names)
{
    for (size_t length; *names; names += length + strspn(names + length, ", ")) {
        size_t used = strlen(sum->allocator);

        length = strcspn(names, ",");
        if (!memmem(sum->allocator, used, names, length) &&
            used + length + 2 < sizeof(sum->allocator))
            snprintf(sum->allocator + used, sizeof(sum->allocator) - used, "%s%.*s",
                     used ? ", " : "", (int)length, names);
    }
}

void scan_summary_add(struct scan_summary *sum, const struct scan_summary *term)
{
    if (term->depth < sum->depth)
        sum->depth = term->depth;
    add_allocators(sum, term->allocator);
    sum->duration_ns += term->duration_ns;
    sum->cpu_ns += term->cpu_ns;
    sum->memory.rss += term->memory.rss;
    sum->memory.anonymous += term->memory.anonymous;
    sum->memory.swapped += term->memory.swapped;
    sum->memory.data += term->memory.data;
    for (size_t i = 0; i < MEMORY_PART_COUNT; i++)
        sum->parts[i] += term->parts[i];
    sum->threads += term->threads;
    sum->stacks += term->stacks;
    add_total(&sum->in_use, term->in_use);
    sum->header_bytes += term->header_bytes;
    sum->census_gain += term->census_gain;
    add_total(&sum->lost, term->lost);
    add_total(&sum->certainly_lost, term->certainly_lost);
    array_each (note, &term->notes)
        if (sum->notes.count < MOST_SUMMED_NOTES && !has_note(sum, note))
            scan_add_note(sum, note->kind, "%s", note->text);
}

void scan_summary_clear(struct scan_summary *summary)
{
    array_each (note, &summary->notes)
        free(note->text);
    array_free(&summary->notes);
    *summary = (struct scan_summary){0};
}

void scan_clear(struct scan *scan)
{
    scan_summary_clear(&scan->summary);
    array_each (label, &scan->labels)
        free(*label);
    array_free(&scan->labels);
    array_free(&scan->steps);
    array_free(&scan->sums);
    array_free(&scan->named);
    array_free(&scan->witnesses);
    array_free(&scan->named_witnesses);
    scan->time_ns = scan->taken_ns = 0;
}

void scan_free(struct scan *scan)
{
    if (scan)
        scan_clear(scan);
    free(scan);
}
