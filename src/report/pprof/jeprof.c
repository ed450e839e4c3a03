/* jemalloc's heap profile. Each stack has two pairs of objects and bytes: the first, which jeprof
 * shows unless it is told otherwise, holds the view, and the second every allocation. */
#include "report/pprof/jeprof.h"
#include "report/pprof/address_space.h"

#include <errno.h>
#include <inttypes.h>

struct pair {
    int64_t objects;
    int64_t bytes;
};

struct row {
    const struct stack *stack;
    struct pair pairs[2];
};

struct rows {
    ARRAY(struct row) list;
    struct table places; /* a stack's id to its row, from 1 */
    struct pair totals[2];
};

int jeprof_check(const struct report_input *input, struct error *error)
{
    if (metrics[input->profile->metric].is_scan) {
        error_set(error, -ENOTSUP,
                  "a file for jeprof holds addresses, and the view '%s' has types and holders",
                  view_name(input->selection->view));
        return error_remedy(error, -ENOTSUP, "use --format pprof, folded or svg");
    }
    if (!metrics[input->profile->metric].is_time)
        return address_space_check(input->profile, "a file for jeprof", error);
    error_set(error, -ENOTSUP, "a file for jeprof holds memory, and the view '%s' is of time",
              view_name(input->selection->view));
    return error_remedy(error, -ENOTSUP, "use --format pprof or gperftools");
}

/* jeprof would skip a line with a negative number. */
static void pair_add(struct pair *sum, struct quantity amount, enum weight weight)
{
    int64_t bytes = weight == WEIGHT_REQUESTED ? amount.requested : amount.actual;

    sum->objects = wrapping_add(sum->objects, amount.blocks > 0 ? amount.blocks : 0, 1);
    sum->bytes = wrapping_add(sum->bytes, bytes > 0 ? bytes : 0, 1);
}

static void add_profile(struct rows *rows, const struct profile *profile, int pair)
{
    array_each (entry, &profile->entries) {
        const struct stack *stack = entry->stack;
        uint32_t alone = 0, *place = stack->is_part ? &alone : table_put(&rows->places, stack->id);

        if (!*place) {
            array_add(&rows->list)->stack = stack;
            *place = (uint32_t)rows->list.count;
        }
        pair_add(&rows->list.items[*place - 1].pairs[pair], entry->amount, profile->weight);
        pair_add(&rows->totals[pair], entry->amount, profile->weight);
    }
}

/* `thread` is 0 for all. */
static void write_pairs(FILE *out, int32_t thread, const struct pair pairs[2])
{
    if (thread > 0)
        fprintf(out, "  t%d", thread);
    else
        fputs("  t*", out);
    fprintf(out, ": %" PRId64 ": %" PRId64 " [%" PRId64 ": %" PRId64 "]\n", pairs[0].objects,
            pairs[0].bytes, pairs[1].objects, pairs[1].bytes);
}

/* With printf, this is most of the time that a burst of dumps takes. */
static void write_address(FILE *out, uint64_t address)
{
    char text[sizeof(" 0x") + 16], *at = text + sizeof(text);

    do
        *--at = "0123456789abcdef"[address & 15];
    while (address >>= 4);
    *--at = 'x';
    *--at = '0';
    *--at = ' ';
    fwrite_unlocked(at, 1, (size_t)(text + sizeof(text) - at), out);
}

static void write_row(FILE *out, struct address_space *space, const struct row *row,
                      bool split_threads)
{
    address_space_place(space, row->stack);
    fputc('@', out);
    array_each (address, &space->addresses)
        write_address(out, *address);
    fputc('\n', out);
    write_pairs(out, 0, row->pairs);
    if (split_threads && row->stack->thread > 0)
        write_pairs(out, row->stack->thread, row->pairs);
}

void jeprof_write_profile(FILE *out, const struct report_input *input, bool warns)
{
    const struct profile *profile = input->profile;
    struct profile_request request = profile->request;
    struct rows rows = {.places = TABLE_OF(uint32_t)};
    struct profile allocated = {0};
    struct address_space space;

    address_space_init(&space, input);
    if (metrics[profile->metric].is_heap && space.process) {
        request.view = VIEW_ALLOC;
        request.pid = catalog_process(profile->catalog, space.process)->pid;
        profile_build(input->aggregator, &request, &allocated);
    }
    add_profile(&rows, profile, 0);
    add_profile(&rows, &allocated, 1);

    address_space_begin_names(out, &space);
    array_each (row, &rows.list)
        address_space_write_names(out, &space, row->stack);
    address_space_end_names(out, &space, "heap");
    /* A period of 0 keeps jeprof from scaling figures that are scaled already. */
    fputs("heap_v2/0\n", out);
    write_pairs(out, 0, rows.totals);
    array_each (row, &rows.list)
        write_row(out, &space, row, profile->split_threads);
    fputs("\nMAPPED_LIBRARIES:\n", out);
    address_space_write_maps(out, &space, input, profile->estimate || allocated.estimate);
    if (warns)
        address_space_warn(&space);
    address_space_free(&space);
    array_free(&rows.list);
    table_free(&rows.places);
    profile_free(&allocated);
}

void jeprof_write(FILE *out, const struct report_input *input)
{
    jeprof_write_profile(out, input, true);
}
