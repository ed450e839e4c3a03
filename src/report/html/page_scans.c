#include "report/html/page_scans.h"
#include "analysis/scan_findings.h"
#include "model/scan_words.h"
#include "report/html/columns.h"

#include <stdlib.h>
#include <sys/param.h>

/* A sum takes 40 bytes of memory, and about 10 of the file. A scan counts as at least so many,
 * which keeps the scans to about as many as the steps. */
#define MOST_LOAD 600000
#define LEAST_LOAD_OF_SCAN 1000
#define COARSEST_GRAIN 31

static size_t load_of(const struct kept_scan *kept)
{
    return MAX(kept->scan.named.count, LEAST_LOAD_OF_SCAN);
}

/* What is kept of a pid, later than the scan that is being looked at. */
struct later_scans {
    uint32_t run;
    unsigned depths; /* a bit for each enum scan_depth in that run */
};

/* The last scan of each depth stays, so that the page's whole time agrees with a report. */
static void thin_out(struct page_scans *scans)
{
    struct table pids = TABLE_OF(struct later_scans);
    struct kept_scan *items = scans->list.items;
    size_t count = scans->list.count, first = count;

    for (size_t i = count; i-- > 0;) {
        struct later_scans *later = table_put(&pids, (uint32_t)items[i].pid);
        uint32_t run = items[i].epoch >> scans->grain;
        enum scan_depth depth = items[i].scan.summary.depth;

        if (later->run != run)
            *later = (struct later_scans){.run = run};
        if (later->depths >> depth) {
            scans->load -= load_of(&items[i]);
            scan_clear(&items[i].scan);
        } else {
            later->depths |= 1U << depth;
            items[--first] = items[i];
        }
    }
    for (size_t i = first; i < count; i++)
        items[i - first] = items[i];
    scans->list.count -= first;
    scans->omitted += first;
    table_free(&pids);
}

/* When it took its census, if that is known, and else when it ended. */
static uint64_t time_of(const struct scan *scan)
{
    return scan->taken_ns ?: scan->time_ns;
}

static void add_parts(struct page_scans *scans, const struct process_definition *process,
                      uint32_t epoch, const struct scan *scan)
{
    struct scanned_parts *point = array_add(&scans->history);

    *point = (struct scanned_parts){process->pid, process->id, epoch, time_of(scan),
                                    .depth = scan->summary.depth};
    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++) {
        point->parts[part] = scan->summary.parts[part];
        point->known |= (unsigned)scan_knows_part(&scan->summary, part) << part;
    }
}

void page_scans_add(struct page_scans *scans, const struct process_definition *process,
                    uint32_t epoch, const struct scan *scan)
{
    add_parts(scans, process, epoch, scan);
    *array_add(&scans->list) = kept_scan_of(process, epoch, scan);
    scans->load += load_of(&scans->list.items[scans->list.count - 1]);
    if (scans->load <= MAX(scans->most_load, MOST_LOAD))
        return;
    thin_out(scans);
    while (scans->load > MOST_LOAD - MOST_LOAD / 4 && scans->grain < COARSEST_GRAIN &&
           epoch >> scans->grain) {
        scans->grain++;
        thin_out(scans);
    }
    /* The last scans of very many processes can come to more by themselves. */
    scans->most_load = scans->load + scans->load / 4;
}

void page_scans_add_kept(struct page_scans *scans, const struct aggregator *aggregator)
{
    const struct table *pids = &aggregator->scans;

    table_each (slot, pids)
        array_each (kept, &((const struct pid_scans *)table_value(pids, slot))->list)
            page_scans_add(scans, catalog_process(aggregator->catalog, kept->process), kept->epoch,
                           &kept->scan);
}

static void write_notes(struct json *json, const struct scan_findings *findings)
{
    const struct scan_summary *summary = &findings->last.summary;

    json_begin(json, "notes", '[');
    array_each (note, &summary->notes) {
        if (!scan_findings_needs_note(findings, note))
            continue;
        json_begin(json, NULL, '{');
        json_put_text(json, "kind", scan_note_terms[note->kind].name);
        json_put_text(json, "heading", scan_note_terms[note->kind].meaning);
        json_put_text(json, "text", note->text);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void write_findings(struct json *json, const struct scan_findings *findings)
{
    const struct scan_summary *summary = &findings->last.summary;
    char *answer = scan_findings_answer(findings);

    json_put_text(json, "answer", answer);
    json_put_int(json, "depth", summary->depth);
    json_put_flag(json, "isPartial", scan_is_partial(summary));
    json_put_int(json, "cpu", summary->cpu_ns);
    json_put_int(json, "lost", findings->lost.blocks);
    json_put_text(json, "lostWords", scan_findings_lost_words(findings).text);
    json_begin(json, "parts", '[');
    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++)
        json_put_known(json, NULL, summary->parts[part], scan_knows_part(summary, part));
    json_end(json, ']');
    write_notes(json, findings);
    free(answer);
}

static void write_profiles(struct json *json, const struct aggregator *aggregator,
                           struct profile_request request, struct stack_rows *rows)
{
    struct profile profile;

    request.weight = WEIGHT_ACTUAL;
    json_begin(json, "views", '{');
    for (request.view = 0; request.view < VIEW_COUNT; request.view++) {
        if (!view_is_of_scan(request.view) ||
            !aggregator_has_view(aggregator, request.view, request.scope, NULL))
            continue;
        profile_build(aggregator, &request, &profile);
        json_begin(json, view_name(request.view), '{');
        columns_write_profile(json, &profile, rows);
        json_put_flag(json, "hasInferred", profile.scanned.is_inferred);
        json_end(json, '}');
        profile_free(&profile);
    }
    json_end(json, '}');
}

/* It is asked about through an aggregator that has no other scan. */
static void write_scan(struct json *json, const struct kept_scan *kept, const struct replay *replay,
                       struct stack_rows *rows)
{
    struct aggregator alone = replay->aggregator;
    struct scan_findings findings;

    alone.scans = TABLE_OF(struct pid_scans);
    scans_add(&alone.scans, catalog_process(alone.catalog, kept->process), kept->epoch,
              &kept->scan);
    scan_findings_take(&alone, kept->pid, replay->selection.suppressions, &findings);
    json_put_int(json, "pid", kept->pid);
    json_put_int(json, "process", kept->process);
    json_put_int(json, "time", time_of(&kept->scan));
    write_findings(json, &findings);
    write_profiles(json, &alone, replay_request(replay), rows);
    scan_findings_free(&findings);
    scans_free(&alone.scans);
}

/* A scan from the dropped time counts in a selection that has no start. */
static uint32_t step_of(const struct time_buckets *steps, uint32_t epoch)
{
    return MAX(time_buckets_find(steps, epoch), 1);
}

static void write_history(struct json *json, const struct page_scans *scans,
                          const struct time_buckets *steps)
{
    json_begin(json, "partsHistory", '[');
    array_each (point, &scans->history) {
        json_begin(json, NULL, '{');
        json_put_int(json, "step", step_of(steps, point->epoch));
        json_put_int(json, "pid", point->pid);
        json_put_int(json, "process", point->process);
        json_put_int(json, "time", point->time_ns);
        json_put_int(json, "depth", point->depth);
        json_begin(json, "parts", '[');
        for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++)
            json_put_known(json, NULL, point->parts[part], point->known >> part & 1);
        json_end(json, ']');
        json_end(json, '}');
    }
    json_end(json, ']');
}

void page_scans_write(struct json *json, const struct page_scans *scans,
                      const struct replay *replay, const struct time_buckets *steps,
                      struct stack_rows *rows)
{
    json_begin(json, "scans", '[');
    array_each (kept, &scans->list) {
        json_begin(json, NULL, '{');
        json_put_int(json, "step", step_of(steps, kept->epoch));
        write_scan(json, kept, replay, rows);
        json_end(json, '}');
    }
    json_end(json, ']');
    json_put_int(json, "omittedScans", scans->omitted);
    write_history(json, scans, steps);
    json_begin(json, "parts", '[');
    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++) {
        json_begin(json, NULL, '{');
        json_put_text(json, "name", memory_part_terms[part].name);
        json_put_text(json, "words", memory_part_terms[part].meaning);
        json_end(json, '}');
    }
    json_end(json, ']');
}

void page_scans_free(struct page_scans *scans)
{
    array_each (kept, &scans->list)
        scan_clear(&kept->scan);
    array_free(&scans->list);
    array_free(&scans->history);
}
