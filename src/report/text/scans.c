#include "report/text/scans.h"
#include "model/scan_words.h"
#include "report/text/activity.h"
#include "report/text/scan_lists.h"

#include <stdlib.h>

/* Processes that have an answer in a trace's summary, and entries in its list of holders. */
#define SUMMARY_TOP 3

static void print_notes(const struct report *report, const struct scan_findings *findings,
                        enum scan_note_kind kind)
{
    const struct scan_total *total = kind == SCAN_NOTE_DOUBT ? &findings->whole : &findings->last;

    array_each (note, &total->summary.notes) {
        if (note->kind != kind || !scan_findings_needs_note(findings, note))
            continue;

        char *text = text_printable(note->text);
        report_piece(report, kind == SCAN_NOTE_DOUBT ? RANK_DETAIL : RANK_MEMORY);
        fprintf(report->out, "  %s%s:%s %s.\n",
                kind == SCAN_NOTE_FREE ? "" : report->palette->warning,
                scan_note_terms[kind].meaning, report->palette->plain, text);
        free(text);
    }
}

static void print_all_notes(const struct report *report, const struct scan_findings *findings)
{
    for (enum scan_note_kind kind = 0; kind < COUNT_OF(scan_note_terms); kind++)
        print_notes(report, findings, kind);
}

static void print_answer(const struct report *report, const char *style,
                         const struct scan_findings *findings)
{
    char *answer = scan_findings_answer(findings);

    fprintf(report->out, "%s%s%s\n", style, answer, report->palette->plain);
    free(answer);
}

static void print_part_detail(FILE *out, const struct scan_summary *summary, enum memory_part part)
{
    uint64_t untouched = bounded_minus(summary->in_use.bytes, summary->parts[PART_IN_USE]);

    if (part == PART_IN_USE && untouched > summary->in_use.bytes / 10)
        fprintf(out, "; another %s of them is not resident", words_bytes((double)untouched).text);
    if (part == PART_STACKS && summary->threads)
        fprintf(out, ", of %s", words_count(summary->threads, "thread").text);
    if (part == PART_STACKS && summary->threads && summary->stacks > summary->threads)
        fprintf(out, " and %s that exited", words_number(summary->stacks - summary->threads).text);
    if (part == PART_MAPPINGS && summary->depth < SCAN_CENSUS)
        fputs(", which may hold the heap", out);
}

static void print_parts(const struct report *report, const struct scan_summary *summary)
{
    double total = (double)scan_memory(summary);
    FILE *out = report->out;

    report_title(report, "RSS and swap");
    fputc('\n', out);
    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++) {
        double bytes = (double)summary->parts[part];

        if ((part == PART_UNREAD || part_is_of_jvm(part)) && !summary->parts[part])
            continue;
        if (scan_knows_part(summary, part))
            fprintf(out, "  %s%9s%s %6s", report->palette->figure, words_bytes(bytes).text,
                    report->palette->plain, words_share(bytes, total).text);
        else
            fprintf(out, "  %9s %6s", "unknown", "");
        fprintf(out, "  %s", memory_part_terms[part].meaning);
        print_part_detail(out, summary, part);
        fputc('\n', out);
    }
    fprintf(out, "  %9s %6s  in all\n", words_bytes(total).text, "100%");
}

static void print_cost(const struct report *report, const struct scan_findings *findings,
                       uint64_t start_unix_ns)
{
    const struct scan_summary *summary = &findings->last.summary;
    char *allocator = text_printable(summary->allocator);

    fprintf(report->out, "\nScanned %s in %s, with %s of CPU%s%s.\n",
            words_time(start_unix_ns + findings->last.latest_ns, true).text,
            words_thread_time((double)summary->duration_ns).text,
            words_thread_time((double)summary->cpu_ns).text, *allocator ? "; allocator " : "",
            allocator);
    free(allocator);
    print_notes(report, findings, SCAN_NOTE_GAP);
}

static void print_next(const struct report *report, const struct scan_findings *findings)
{
    const struct scan_summary *summary = &findings->last.summary;
    int32_t pid = findings->request.pid;
    FILE *out = report->out;

    if (!scan_memory(summary))
        return;
    fprintf(out, "%sNext:%s ", report->palette->heading, report->palette->plain);
    if (findings->lost.blocks)
        fprintf(out,
                "`sudo memtrace -p %d -d 1m` shows which stacks allocate the lost blocks, if "
                "they still do.\n",
                pid);
    else if (summary->depth < SCAN_CENSUS)
        fprintf(out,
                "`sudo memtrace -p %d --mmap --faults` shows which stacks map and touch new "
                "memory.\n",
                pid);
    else if (summary->depth < SCAN_WHOLE)
        fprintf(out, "if the process still runs, another `memtrace scan -p %d` may get further.\n",
                pid);
    else
        fprintf(out,
                "to see what grows, run `memtrace scan -p %d -o FILE` now and again later, "
                "then `memtrace diff OLD NEW --view holders`.\n",
                pid);
}

static void print_process(const struct report *report, int32_t pid, uint64_t start_unix_ns)
{
    struct scan_findings findings;

    scan_findings_take(report->aggregator, pid, report->suppressions, &findings);
    print_answer(report, report->palette->heading, &findings);
    if (scan_memory(&findings.last.summary))
        print_parts(report, &findings.last.summary);
    print_notes(report, &findings, SCAN_NOTE_FREE);
    scan_lists_print_lost(report, &findings);
    print_notes(report, &findings, SCAN_NOTE_DOUBT);
    scan_lists_print_holders(report, &findings);
    scan_lists_print_types(report, &findings);
    print_cost(report, &findings, start_unix_ns);
    print_next(report, &findings);
    scan_findings_free(&findings);
}

void scans_print_report(const struct report *report, uint64_t start_unix_ns)
{
    struct scanned_pids pids = scanned_pids_of(report->aggregator);

    for (size_t i = 0; i < pids.list.count; i++) {
        fputs(i ? "\n\n" : "", report->out);
        print_process(report, pids.list.items[i]->pid, start_unix_ns);
    }
    array_free(&pids.list);
}

static void print_in_summary(const struct report *report, const struct kept_scan *kept)
{
    struct scan_findings findings;

    scan_findings_take(report->aggregator, kept->pid, report->suppressions, &findings);
    report_title(report,
                 words_of("Last scan, at %s", words_duration(kept->scan.time_ns).text).text);
    fputc(' ', report->out);
    print_answer(report, "", &findings);
    print_all_notes(report, &findings);
    if (report->aggregator->scans.count == 1)
        scan_lists_print_holders(report, &findings);
    scan_findings_free(&findings);
}

void scans_print_summary(const struct report *report)
{
    struct scanned_pids pids = scanned_pids_of(report->aggregator);
    struct report brief = *report;

    brief.top = report->top < SUMMARY_TOP ? report->top : SUMMARY_TOP;
    for (size_t i = 0; i < pids.list.count && (!brief.top || i < brief.top); i++)
        print_in_summary(&brief, pids.list.items[i]);
    if (brief.top && pids.list.count > brief.top)
        fprintf(report->out, "  and the scans of %zu more (-T 0 shows all)\n",
                pids.list.count - brief.top);
    array_free(&pids.list);
}

/* A scan that keeps to a budget can take long, and the process may have grown since its census. */
static void print_slowness(FILE *out, const struct scan_total *last)
{
    if (last->processes == 1 && last->summary.duration_ns >= NS_PER_S)
        fprintf(out, LABEL "it took %s, and its figures are from its start, at an RSS of %s\n", "",
                words_duration(last->summary.duration_ns).text,
                words_bytes((double)last->summary.memory.rss).text);
}

/* A short report has no line on slowness, so it gives the time that the figures are from. */
static uint64_t shown_time(const struct report *report, const struct scan_total *last)
{
    return report->excerpt && last->processes == 1
               ? bounded_minus(last->latest_ns, last->summary.duration_ns)
               : last->latest_ns;
}

static void print_lost(FILE *out, const struct scan_findings *findings)
{
    fprintf(out, LABEL "%s", "", scan_findings_lost_words(findings).text);
    if (findings->whole.processes && findings->whole.latest_ns != findings->last.latest_ns)
        fprintf(out, ", by the scan at %s", words_duration(findings->whole.latest_ns).text);
    fputc('\n', out);
}

void scans_print_overview(const struct report *report)
{
    const struct aggregator *aggregator = report->aggregator;
    struct scan_findings findings;
    FILE *out = report->out;

    if (scan_findings_take(aggregator, 0, report->suppressions, &findings) &&
        (findings.last.summary.depth >= SCAN_CENSUS || findings.last.summary.in_use.blocks)) {
        report_piece(report, RANK_MEMORY);
        fprintf(out, LABEL, "scan");
        if (aggregator->by_pid.count > 1)
            fprintf(out, "%u of %zu processes, the last ", findings.last.processes,
                    aggregator->by_pid.count);
        fprintf(out, "at %s: %s\n", words_duration(shown_time(report, &findings.last)).text,
                words_memory_parts(&findings.last.summary).text);
        if (findings.lost.blocks || !report->excerpt)
            print_lost(out, &findings);
        if (!report->excerpt)
            print_slowness(out, &findings.last);
        else if (report->period != PERIOD_INTERVAL)
            print_all_notes(report, &findings);
    }
    scan_findings_free(&findings);
}

void scans_print_beside_suspects(const struct report *report, int32_t pid)
{
    struct scan_findings findings;

    if (scan_findings_take(report->aggregator, pid, report->suppressions, &findings) &&
        findings.lost.blocks)
        fprintf(report->out, "  A scan found that %s; see --view lost.\n",
                scan_findings_lost_words(&findings).text);
    scan_findings_free(&findings);
}
