#include "report/text/sizes.h"
#include "model/words.h"

#include <math.h>
#include <sys/param.h>

#define BAR "################"
#define BAR_WIDTH ((int)sizeof(BAR) - 1)

static struct words limit_of(size_t index)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};

    return index + 1 < SIZE_CLASSES ? words_of("%u %s", 1U << index % 10, units[index / 10])
                                    : words_of("any more");
}

static void print_class(const struct report *report, struct size_class own, uint64_t most,
                        bool padded)
{
    bool rough = figures_are_estimates(figures_of(report));
    double blocks = (double)own.blocks, bytes = (double)own.bytes;
    int length = (int)ceil(BAR_WIDTH * blocks / (double)most);

    if (!own.blocks) {
        fprintf(report->out, "%*s", padded ? 26 + BAR_WIDTH : 0, "");
        return;
    }
    fprintf(report->out, " %13s %10s %s%-*.*s%s",
            (rough ? words_rough_number(blocks) : words_number((int64_t)own.blocks)).text,
            (rough ? words_rough_bytes(bytes) : words_bytes(bytes)).text, report->palette->figure,
            padded ? BAR_WIDTH : 0, length, BAR, report->palette->plain);
}

void sizes_print(const struct report *report)
{
    const struct size_histogram *sizes = totals_sizes(&report->aggregator->all, report->period);
    uint64_t most = 1;

    if (!sizes)
        return;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        most = MAX(most, MAX(sizes->requested[i].blocks, sizes->actual[i].blocks));
    report_title(report, figures_are_estimates(figures_of(report))
                             ? "Sizes of allocations, estimated"
                             : "Sizes of allocations");
    fprintf(report->out, "\n  %8s %24s %*s %24s\n", "up to", "by requested size", BAR_WIDTH, "",
            "by actual size");
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        if (!sizes->requested[i].blocks && !sizes->actual[i].blocks)
            continue;
        fprintf(report->out, "  %8s", limit_of(i).text);
        print_class(report, sizes->requested[i], most, sizes->actual[i].blocks);
        print_class(report, sizes->actual[i], most, false);
        fputc('\n', report->out);
    }
}
