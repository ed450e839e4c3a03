#include "analysis/scan_findings.h"
#include "analysis/profile/frame_groups.h"
#include "model/scan_words.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAMED_CLASS_SHARE 0.1

void scan_findings_profile(const struct scan_findings *findings, enum view view,
                           struct profile *out)
{
    struct profile_request request = findings->request;

    request.view = view;
    profile_build(findings->aggregator, &request, out);
}

static void apply_suppressions(struct scan_findings *findings)
{
    struct profile profile;

    scan_findings_profile(findings, VIEW_LOST, &profile);
    if (profile.suppressed_stacks) {
        findings->lost =
            (struct block_total){(uint64_t)profile.total.blocks, (uint64_t)profile.total.actual};
        findings->certainly_lost = profile.scanned.certain;
        findings->suppressed = (struct block_total){(uint64_t)profile.suppressed.blocks,
                                                    (uint64_t)profile.suppressed.actual};
    }
    profile_free(&profile);
}

bool scan_findings_take(const struct aggregator *aggregator, int32_t pid,
                        const struct suppressions *suppressions, struct scan_findings *out)
{
    *out = (struct scan_findings){.aggregator = aggregator,
                                  .request = {.pid = pid, .suppressions = suppressions}};
    if (!scans_total_shown(&aggregator->scans, pid, &out->last))
        return false;
    scans_total(&aggregator->scans, pid, SCAN_WHOLE, &out->whole);
    out->knows_lost = out->whole.processes == out->last.processes;
    out->lost = out->whole.summary.lost;
    out->certainly_lost = out->whole.summary.certainly_lost;
    if (suppressions && out->lost.blocks)
        apply_suppressions(out);
    return true;
}

void scan_findings_free(struct scan_findings *findings)
{
    scan_summary_clear(&findings->last.summary);
    scan_summary_clear(&findings->whole.summary);
}

bool scan_findings_doubt(const struct scan_findings *findings)
{
    return findings->certainly_lost.blocks < findings->lost.blocks;
}

static struct words none_lost_words(const struct scan_findings *findings)
{
    struct words but = findings->suppressed.blocks
                           ? words_of(", apart from %s that suppressions hide",
                                      words_block_total(findings->suppressed).text)
                           : words_of("%s", "");

    if (scan_is_partial(&findings->whole.summary))
        return words_of("no lost block was found%s, but the scan is partial", but.text);
    return words_of("no block is lost%s", but.text);
}

struct words scan_findings_lost_words(const struct scan_findings *findings)
{
    struct words lost = words_block_total(findings->lost);
    const char *verb = findings->lost.blocks == 1 ? "is" : "are";

    if (!findings->lost.blocks)
        return findings->knows_lost ? none_lost_words(findings)
                                    : words_of("whether any block is lost is not known");
    if (!findings->knows_lost)
        lost = words_of("at least %s", lost.text);
    if (!scan_findings_doubt(findings))
        return words_of("%s %s certainly lost", lost.text, verb);
    if (!findings->certainly_lost.blocks)
        return words_of("%s %s likely lost", lost.text, verb);
    return words_of("%s %s likely lost, %s of that certainly", lost.text, verb,
                    words_bytes((double)findings->certainly_lost.bytes).text);
}

static void print_use(FILE *out, const struct scan_findings *findings)
{
    const struct aggregator *aggregator = findings->aggregator;
    const struct kept_scan *kept = scans_shown(&aggregator->scans, findings->request.pid);
    const struct scan_summary *summary = &findings->last.summary;
    enum memory_part largest = PART_IN_USE;

    fprintf(out, "%s (%d) ", catalog_process(aggregator->catalog, kept->process)->name, kept->pid);
    if (!scan_memory(summary)) {
        fputs("had no memory left to read.", out);
        return;
    }
    fprintf(out, "uses %s", words_bytes((double)scan_memory(summary)).text);
    if (summary->memory.swapped)
        fprintf(out, ", with %s in swap", words_bytes((double)summary->memory.swapped).text);
    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++)
        if (summary->parts[part] > summary->parts[largest])
            largest = part;
    if (largest != PART_IN_USE && summary->depth >= SCAN_CENSUS)
        fprintf(out, ", and the largest part is %s (%s)", memory_part_terms[largest].meaning,
                words_bytes((double)summary->parts[largest]).text);
    fputc('.', out);
}

/* The class that takes the most under a root. Sizes and the like are in brackets. */
static void print_class(FILE *out, const struct profile *profile, const struct frame_group *root)
{
    struct profile under = *profile;

    under.entries = (__typeof__(under.entries)){0};
    array_each (entry, &root->entries)
        *array_add(&under.entries) = **entry;

    struct frame_groups classes = frame_groups_of(&under, AT_LEAF);
    array_each (class, &classes.list) {
        if (*class->name == '[')
            continue;
        if ((double)class->amount.actual >= NAMED_CLASS_SHARE * (double)root->amount.actual)
            fprintf(out, ", with %s of the class %s",
                    words_count(class->amount.blocks, "object").text, class->name);
        break;
    }
    frame_groups_free(&classes);
    array_free(&under.entries);
}

static void print_holder(FILE *out, const struct scan_findings *findings)
{
    struct profile profile;

    scan_findings_profile(findings, VIEW_HOLDERS, &profile);

    struct frame_groups roots = frame_groups_of(&profile, AT_ROOT);
    array_each (root, &roots.list) {
        if (!strcmp(root->name, OTHER_LABEL) || !strcmp(root->name, OTHER_VARIABLES))
            continue;
        fprintf(out, ", and %s of that is held through `%s`",
                words_bytes((double)root->amount.actual).text, root->name);
        print_class(out, &profile, root);
        break;
    }
    frame_groups_free(&roots);
    profile_free(&profile);
}

static void print_blocks(FILE *out, const struct scan_findings *findings)
{
    const struct scan_summary *summary = &findings->last.summary;
    struct words lost = scan_findings_lost_words(findings);

    if (summary->in_use.blocks)
        fprintf(out, " %s%s are in %s", summary->parts[PART_UNREAD] ? "At least " : "",
                words_bytes((double)summary->in_use.bytes).text,
                words_count((int64_t)summary->in_use.blocks, "block").text);
    else
        fputs(" No block was found in use", out);
    /* Otherwise the blocks would seem to be more than all the memory. */
    if (summary->in_use.bytes > scan_memory(summary))
        fprintf(out, " (only %s are resident)",
                words_bytes((double)summary->parts[PART_IN_USE]).text);
    if (summary->depth == SCAN_WHOLE)
        print_holder(out, findings);
    if (findings->knows_lost && summary->depth < SCAN_WHOLE)
        fprintf(out, ". By the scan at %s, %s.", words_duration(findings->whole.latest_ns).text,
                lost.text);
    else
        fprintf(out, ". %c%s.", toupper((unsigned char)*lost.text), lost.text + 1);
}

static void print_reason(FILE *out, const struct scan_summary *summary)
{
    const char *gap = scan_first_note(summary, SCAN_NOTE_GAP);
    char *reason = text_printable(gap ?: "it was not walked");

    fprintf(out, " What is in its heap is not known: %s.", reason);
    free(reason);
}

char *scan_findings_answer(const struct scan_findings *findings)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return text_copy("");
    print_use(out, findings);
    if (findings->last.summary.depth >= SCAN_CENSUS)
        print_blocks(out, findings);
    else
        print_reason(out, &findings->last.summary);
    fclose(out);
    return text ?: text_copy("");
}

bool scan_findings_needs_note(const struct scan_findings *findings, const struct scan_note *note)
{
    const struct scan_summary *summary = &findings->last.summary;

    if (note->kind == SCAN_NOTE_FREE)
        return scan_has_much_free(summary);
    if (note->kind == SCAN_NOTE_DOUBT)
        return scan_findings_doubt(findings);
    return summary->depth >= SCAN_CENSUS || note->text != scan_first_note(summary, SCAN_NOTE_GAP);
}

static int most_memory_first(const void *left, const void *right)
{
    const struct kept_scan *one = *(const struct kept_scan *const *)left;
    const struct kept_scan *other = *(const struct kept_scan *const *)right;
    uint64_t sizes[] = {scan_memory(&one->scan.summary), scan_memory(&other->scan.summary)};

    if (sizes[0] != sizes[1])
        return sizes[0] < sizes[1] ? 1 : -1;
    return (one->pid > other->pid) - (one->pid < other->pid);
}

struct scanned_pids scanned_pids_of(const struct aggregator *aggregator)
{
    const struct table *scans = &aggregator->scans;
    struct scanned_pids pids = {0};

    table_each (slot, scans)
        *array_add(&pids.list) = scans_shown(scans, (int32_t)table_key(scans, slot));
    if (pids.list.count)
        qsort((void *)pids.list.items, pids.list.count, sizeof(const struct kept_scan *),
              most_memory_first);
    return pids;
}
