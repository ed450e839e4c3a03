#include "report/pprof/gperftools.h"
#include "report/pprof/address_space.h"

#include <errno.h>
#include <math.h>

/* google-pprof takes a longer one for damage. */
#define LONGEST_PERIOD_US 1e9

int gperftools_check(const struct report_input *input, struct error *error)
{
    if (input->profile->metric == METRIC_CPU)
        return address_space_check(input->profile, "a gperftools profile", error);
    error_set(error, -ENOTSUP, "a gperftools profile holds CPU samples, not the view '%s'",
              view_name(input->selection->view));
    return error_remedy(error, -ENOTSUP, "use --view cpu, or --format pprof");
}

/* The format has one period for all samples, while ours each stand for their own time. */
static uint64_t mean_period_us(const struct report_input *input)
{
    struct quantity total = input->profile->total;
    double ns = total.count > 0 ? (double)total.value / (double)total.count
                                : NS_PER_S / fmax(input->aggregator->sampling.frequency, 1);

    return (uint64_t)fmin(fmax(round(ns / NS_PER_US), 1), LONGEST_PERIOD_US);
}

static void write_record(FILE *out, uint64_t count, const uint64_t *words, size_t length)
{
    const uint64_t head[] = {count, length};

    fwrite(head, sizeof(*head), COUNT_OF(head), out);
    fwrite(words, sizeof(*words), length, out);
}

void gperftools_write(FILE *out, const struct report_input *input)
{
    const uint64_t header[] = {0, mean_period_us(input), 0};
    struct address_space space;

    address_space_init(&space, input);
    address_space_begin_names(out, &space);
    array_each (entry, &input->profile->entries)
        address_space_write_names(out, &space, entry->stack);
    address_space_end_names(out, &space, "profile");
    write_record(out, 0, header, COUNT_OF(header));
    array_each (entry, &input->profile->entries) {
        if (entry->amount.count <= 0)
            continue;
        address_space_place(&space, entry->stack);
        write_record(out, (uint64_t)entry->amount.count, space.addresses.items,
                     space.addresses.count);
    }
    /* google-pprof takes a caller that all stacks share for a signal handler, and removes it, over
     * and over. One stack without a caller, and without samples, prevents that. */
    write_record(out, 0, &(uint64_t){NO_ADDRESS}, 1);
    write_record(out, 0, &(uint64_t){0}, 1);
    address_space_write_maps(out, &space, input, false);
    address_space_warn(&space);
    address_space_free(&space);
}
