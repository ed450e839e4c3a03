#include "app/serve/scan_metrics.h"
#include "analysis/scan_findings.h"
#include "app/serve/exposition.h"
#include "model/scan_words.h"

#include <math.h>

struct scanned {
    const struct process_definition *process;
    bool is_listed;
    struct scan_findings findings;
};

struct scanned_list {
    ARRAY(struct scanned) list;
};

static double known(uint64_t figure, bool is_known)
{
    return is_known ? (double)figure : NAN;
}

static double age_of(const struct scan_findings *findings, const struct scan_total *total)
{
    uint64_t now = findings->aggregator->spans[PERIOD_RUN].end_ns;

    return known(bounded_minus(now, total->latest_ns), total->processes) / NS_PER_S;
}

enum scan_figure {
    FIGURE_IN_USE_BYTES,
    FIGURE_IN_USE_BLOCKS,
    FIGURE_LOST_BYTES,
    FIGURE_LOST_BLOCKS,
    FIGURE_CERTAINLY_LOST_BYTES,
    FIGURE_PARTIAL,
    FIGURE_AGE,
    FIGURE_LOST_AGE,
    FIGURE_COUNT
};

static const struct {
    const char *name;
    const char *help;
    bool takes_highest; /* of the processes, and not their sum */
} scan_figures[FIGURE_COUNT] = {
    [FIGURE_IN_USE_BYTES] = {"in_use_bytes", "Actual bytes of the blocks in use at the last scan."},
    [FIGURE_IN_USE_BLOCKS] = {"in_use_blocks", "Blocks in use at the last scan."},
    [FIGURE_LOST_BYTES] = {"lost_bytes", "Actual bytes of the blocks that nothing points to."},
    [FIGURE_LOST_BLOCKS] = {"lost_blocks", "Blocks that nothing points to."},
    [FIGURE_CERTAINLY_LOST_BYTES] = {"certainly_lost_bytes", "The lost bytes beyond any doubt."},
    [FIGURE_PARTIAL] = {"partial", "1 if the last scan left something out.", true},
    [FIGURE_AGE] = {"age_seconds", "The time since the last scan.", true},
    [FIGURE_LOST_AGE] = {"lost_age_seconds", "The time since lost blocks were looked for.", true},
};

static double figure_of_scan(const struct scan_findings *findings, enum scan_figure figure)
{
    const struct scan_summary *last = &findings->last.summary;
    const double values[FIGURE_COUNT] = {
        [FIGURE_IN_USE_BYTES] = known(last->in_use.bytes, last->depth >= SCAN_CENSUS),
        [FIGURE_IN_USE_BLOCKS] = known(last->in_use.blocks, last->depth >= SCAN_CENSUS),
        [FIGURE_LOST_BYTES] = known(findings->lost.bytes, findings->knows_lost),
        [FIGURE_LOST_BLOCKS] = known(findings->lost.blocks, findings->knows_lost),
        [FIGURE_CERTAINLY_LOST_BYTES] = known(findings->certainly_lost.bytes, findings->knows_lost),
        [FIGURE_PARTIAL] = scan_is_partial(last),
        [FIGURE_AGE] = age_of(findings, &findings->last),
        [FIGURE_LOST_AGE] = age_of(findings, &findings->whole),
    };

    return values[figure];
}

/* It stays NAN until some term is known. */
static double add_known(double sum, double term)
{
    return isnan(sum) ? term : isnan(term) ? sum : sum + term;
}

static void write_figure(FILE *out, const struct scanned_list *all, enum scan_figure figure)
{
    struct words name = words_of("process_scan_%s", scan_figures[figure].name);
    struct family own = family_begin(out, name.text, scan_figures[figure].help);
    double total = NAN;

    array_each (scanned, &all->list) {
        double value = figure_of_scan(&scanned->findings, figure);

        total = scan_figures[figure].takes_highest ? fmax(total, value) : add_known(total, value);
        if (scanned->is_listed)
            family_add_process(own, scanned->process, NULL, NULL, value);
    }
    family_single(out, words_of("scan_%s", scan_figures[figure].name).text,
                  scan_figures[figure].help, total);
}

static void write_parts(FILE *out, const struct scanned_list *all)
{
    const char *help = "The parts of RSS and swap at the last scan.";
    struct family family = family_begin(out, "process_scan_memory_bytes", help);
    double totals[MEMORY_PART_COUNT];

    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++) {
        totals[part] = NAN;
        array_each (scanned, &all->list) {
            const struct scan_summary *last = &scanned->findings.last.summary;
            double value = known(last->parts[part], scan_knows_part(last, part));

            if (part_is_of_jvm(part) && !last->parts[part])
                continue;
            totals[part] = add_known(totals[part], value);
            if (scanned->is_listed)
                family_add_process(family, scanned->process, "part", memory_part_terms[part].name,
                                   value);
        }
    }
    family = family_begin(out, "scan_memory_bytes", help);
    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++)
        family_add(family, LABELS("part", memory_part_terms[part].name), totals[part]);
}

static void write_depths(FILE *out, const struct scanned_list *all)
{
    struct family family =
        family_begin(out, "scan_processes", "Running processes, by how far their last scan got.");

    for (enum scan_depth depth = 0; depth <= SCAN_WHOLE; depth++) {
        double count = 0;

        array_each (scanned, &all->list)
            count += scanned->findings.last.summary.depth == depth;
        family_add(family, LABELS("depth", scan_depth_terms[depth].name), count);
    }
}

void scan_metrics_write(FILE *out, const struct aggregator *aggregator,
                        const struct suppressions *suppressions, struct metric_processes processes)
{
    struct scanned_list all = {0};

    for (size_t i = 0; i < processes.count; i++) {
        const struct process_totals *totals = processes.running[i];
        const struct kept_scan *kept = scans_shown(&aggregator->scans, totals->pid);

        /* What was scanned before an exec has gone. */
        if (!kept || kept->process != totals->process)
            continue;

        struct scanned *scanned = array_add(&all.list);
        scanned->process = catalog_process(aggregator->catalog, kept->process);
        scanned->is_listed = i < processes.listed;
        scan_findings_take(aggregator, totals->pid, suppressions, &scanned->findings);
    }
    family_single(out, "scans_total", "Scans that have ended.",
                  (double)aggregator->all.over[PERIOD_RUN].scans);
    write_depths(out, &all);
    if (all.list.count)
        write_parts(out, &all);
    for (enum scan_figure figure = 0; all.list.count && figure < FIGURE_COUNT; figure++)
        write_figure(out, &all, figure);
    array_each (scanned, &all.list)
        scan_findings_free(&scanned->findings);
    array_free(&all.list);
}
