#include "report/json/scans.h"
#include "analysis/scan_findings.h"
#include "model/scan_words.h"
#include "report/json/stacks.h"

static void put_in_use(struct json *json, const struct scan_summary *summary)
{
    bool walked = summary->depth >= SCAN_CENSUS;

    json_put_known(json, "in_use_bytes", summary->in_use.bytes, walked);
    json_put_known(json, "in_use_blocks", summary->in_use.blocks, walked);
    json_put_known(json, "header_bytes", summary->header_bytes, walked);
    json_put_known(json, "free_bytes", summary->parts[PART_FREE], walked);
}

static void put_lost(struct json *json, const struct scan_findings *findings)
{
    bool known = findings->knows_lost, filtered = known && findings->request.suppressions;

    json_put_known(json, "lost_bytes", findings->lost.bytes, known);
    json_put_known(json, "lost_blocks", findings->lost.blocks, known);
    json_put_known(json, "certainly_lost_bytes", findings->certainly_lost.bytes, known);
    json_put_known(json, "certainly_lost_blocks", findings->certainly_lost.blocks, known);
    json_put_known(json, "suppressed_lost_bytes", findings->suppressed.bytes, filtered);
    json_put_known(json, "suppressed_lost_blocks", findings->suppressed.blocks, filtered);
    json_put_text(json, "confidence",
                  !known                          ? NULL
                  : scan_findings_doubt(findings) ? "likely"
                                                  : "certain");
    json_put_known(json, "lost_time_ns", findings->whole.latest_ns, known);
}

static void put_parts(struct json *json, const struct scan_summary *summary)
{
    json_put_int(json, "rss", summary->memory.rss);
    json_put_int(json, "swapped", summary->memory.swapped);
    json_begin(json, "parts", '{');
    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++)
        json_put_known(json, memory_part_terms[part].name, summary->parts[part],
                       scan_knows_part(summary, part));
    json_end(json, '}');
    json_put_int(json, "threads", summary->threads);
    json_put_int(json, "thread_stacks", summary->stacks);
}

static void put_note(struct json *json, const struct scan_note *note)
{
    json_begin(json, NULL, '{');
    json_put_text(json, "kind", scan_note_terms[note->kind].name);
    json_put_text(json, "text", note->text);
    json_end(json, '}');
}

/* The doubts are those of the scan that the lost blocks are from. */
static void put_notes(struct json *json, const struct scan_findings *findings)
{
    json_begin(json, "notes", '[');
    array_each (note, &findings->last.summary.notes)
        if (note->kind != SCAN_NOTE_DOUBT)
            put_note(json, note);
    array_each (note, &findings->whole.summary.notes)
        if (note->kind == SCAN_NOTE_DOUBT)
            put_note(json, note);
    json_end(json, ']');
}

static void put_circumstances(struct json *json, const struct scan_findings *findings)
{
    const struct scan_summary *summary = &findings->last.summary;

    json_put_text(json, "depth", scan_depth_terms[summary->depth].name);
    json_put_flag(json, "partial", scan_is_partial(summary));
    json_put_text(json, "allocator", *summary->allocator ? summary->allocator : NULL);
    json_put_int(json, "processes", findings->last.processes);
    json_put_int(json, "time_ns", findings->last.latest_ns);
    json_put_int(json, "duration_ns", summary->duration_ns);
    json_put_int(json, "cpu_ns", summary->cpu_ns);
    put_notes(json, findings);
}

static void put_view(struct json *json, const struct scan_findings *findings, enum view view,
                     unsigned top)
{
    struct words key = words_of("top_%s", view_name(view));
    struct scan_total total;
    struct profile profile;

    if (scans_total(&findings->aggregator->scans, findings->request.pid, views[view].scan_depth,
                    &total)) {
        scan_findings_profile(findings, view, &profile);
        json_put_stacks(json, key.text, &profile, top, 0);
        profile_free(&profile);
    } else {
        json_put_null(json, key.text);
    }
    scan_summary_clear(&total.summary);
}

void json_put_scan(struct json *json, const struct aggregator *aggregator,
                   struct scan_request request)
{
    struct scan_findings findings;
    bool known = scan_findings_take(aggregator, request.pid, request.suppressions, &findings);

    if (json_begin_known(json, "scan", known)) {
        put_in_use(json, &findings.last.summary);
        put_lost(json, &findings);
        put_parts(json, &findings.last.summary);
        put_circumstances(json, &findings);
        for (enum view view = 0; request.with_views && view < VIEW_COUNT; view++)
            if (view_is_of_scan(view))
                put_view(json, &findings, view, request.top);
        json_end(json, '}');
    }
    scan_findings_free(&findings);
}
