#include "model/view.h"
#include "model/heap_mode.h"

#define OF_FREES .needs_every_call = true, .needs_free_stacks = true
#define OF_LIVE_BLOCKS .at_a_moment = true, .has_ages = true
#define OF_SCAN(depth) .metric = METRIC_SCANNED, .at_a_moment = true, .scan_depth = (depth)

// clang-format off
const struct view_definition views[VIEW_COUNT] = {
    [VIEW_LIVE] = {"live", "Still allocated", METRIC_ALLOC, OF_LIVE_BLOCKS,
        .scope_title = "Still allocated when the call ended",
        .interval_title = "Grew", .interval_key = "top_growth"},
    [VIEW_ALLOC] = {"alloc", "Allocated", METRIC_ALLOC,
        .interval_title = "Allocated", .interval_key = "top_alloc"},
    [VIEW_PEAK] = {"peak", "Held at the peak", METRIC_AT_PEAK,
        .at_a_moment = true, .needs_every_call = true,
        .scope_title = "Held at the peak of the highest call"},
    [VIEW_TEMPORARY] = {"temporary", "Freed before the next allocation",
        .metric = METRIC_TEMPORARY},
    [VIEW_LEAKS] = {"leaks", "Leak suspects", METRIC_ALLOC, OF_LIVE_BLOCKS},
    [VIEW_FREED] = {"freed", "Freed here", METRIC_FREED_BY, OF_FREES},
    [VIEW_CHURN] = {"churn", "Allocated and freed, by the common caller", METRIC_FREED_BY,
        OF_FREES, .weight = WEIGHT_BLOCKS,
        .scope_title = "Allocated and freed within one call, by the common caller"},
    [VIEW_CHURN_ALLOC] = {"churn-alloc", "Allocated and freed, by the allocation", METRIC_FREED_BY,
        OF_FREES, .weight = WEIGHT_BLOCKS,
        .scope_title = "Allocated and freed within one call, by the allocation"},
    [VIEW_CPU] = {"cpu", "On CPU", METRIC_CPU, .pprof_type = "cpu",
        .interval_title = "On CPU", .interval_key = "top_cpu"},
    [VIEW_WALL] = {"wall", "On and off CPU", METRIC_OFF_CPU, METRIC_CPU, .pprof_type = "wall",
        .interval_title = "On and off CPU", .interval_key = "top_wall"},
    [VIEW_FAULTS] = {"faults", "First touched", METRIC_FAULT, .pprof_type = "touched_space",
        .interval_title = "First touched", .interval_key = "top_faults"},
    [VIEW_MMAP] = {"mmap", "Still mapped outside the allocator", METRIC_MAPPED, OF_LIVE_BLOCKS,
        .pprof_type = "mapped_space",
        .interval_title = "Mappings grew", .interval_key = "top_mmap"},
    [VIEW_HEAP] = {"heap", "In use at the scan", OF_SCAN(SCAN_CENSUS)},
    [VIEW_LOST] = {"lost", "Lost blocks", OF_SCAN(SCAN_WHOLE)},
    [VIEW_HOLDERS] = {"holders", "Reachable blocks, by their holders", OF_SCAN(SCAN_WHOLE)},
};
// clang-format on

const enum view scope_views[SCOPE_VIEW_COUNT] = {VIEW_ALLOC, VIEW_FREED, VIEW_PEAK,
                                                 VIEW_LIVE,  VIEW_CHURN, VIEW_CHURN_ALLOC};

const char *view_name(enum view view)
{
    return views[view].name;
}

const char *view_title(enum view view, bool scoped)
{
    return scoped && views[view].scope_title ? views[view].scope_title : views[view].title;
}

const char *weight_name(enum weight weight)
{
    static const char *const names[WEIGHT_COUNT] = {
        [WEIGHT_ACTUAL] = "actual", [WEIGHT_REQUESTED] = "requested", [WEIGHT_BLOCKS] = "count"};

    return names[weight];
}

bool view_is_of_heap(enum view view)
{
    return metrics[views[view].metric].is_heap;
}

bool view_is_of_scan(enum view view)
{
    return metrics[views[view].metric].is_scan;
}

bool view_is_of_blocks(enum view view)
{
    return view_is_of_heap(view) || view_is_of_scan(view);
}

enum weight view_weight(enum view view, enum weight wanted)
{
    return wanted == WEIGHT_REQUESTED && !view_is_of_heap(view) ? WEIGHT_ACTUAL : wanted;
}

bool view_has_ages(enum view view, bool scoped)
{
    return views[view].has_ages && !(scoped && views[view].scope_title);
}

bool view_needs_every_call(enum view view, bool of_interval)
{
    /* Windows see the live heap, but not how it changed in one interval. */
    return views[view].needs_every_call ||
           (of_interval && views[view].has_ages && view_is_of_heap(view));
}

bool sampling_has_view(const struct sampling *sampling, unsigned modes, enum view view, bool scoped,
                       struct error *why)
{
    const struct view_definition *row = &views[view];
    const struct metric_definition *metric = &metrics[row->metric];
    struct error unwanted;

    if (metric->is_scan)
        return scans_have_view(sampling, 0, view, scoped, why);
    why = why ? why : &unwanted;
    if (metric->is_heap ? modes == HEAP_MODE_BIT(HEAP_OFF) : !sampling_has(sampling, row->metric)) {
        error_set(why, 0, "the recording holds no %s, which the view '%s' needs", metric->what,
                  row->name);
        if (metric->is_heap && sampling->whole_machine && sampling->scans)
            error_remedy(why, 0, "record for longer, or trace one process with -p");
        else
            error_remedy(why, 0, "record with %s", metric->flag);
    } else if (heap_modes_with(modes, MODE_USES_WINDOWS) && row->needs_every_call) {
        error_set(why, 0, "the %s not known: the heap was traced in windows",
                  row->needs_free_stacks ? "frees are" : "peak is");
        error_remedy(why, 0,
                     "record with --heap exact%s, or select exact epochs with --from and --to",
                     row->needs_free_stacks && !sampling->free_stacks ? " --free-stacks" : "");
    } else if (row->needs_free_stacks && !scoped && !sampling->free_stacks) {
        error_set(why, 0, "the recording holds no stacks of frees, which the view '%s' needs",
                  row->name);
        error_remedy(why, 0, "record with --free-stacks, or select a scope with --scope");
    } else {
        return true;
    }
    return false;
}

bool scans_have_view(const struct sampling *sampling, unsigned depths, enum view view, bool scoped,
                     struct error *why)
{
    const char *name = views[view].name;
    struct error unwanted;

    why = why ? why : &unwanted;
    if (scoped) {
        error_set(why, 0, "the view '%s' is of a whole process, and not of a scope", name);
        error_remedy(why, 0, "leave out --scope");
    } else if (!depths && !sampling->scans) {
        error_set(why, 0, "the recording holds no scan, which the view '%s' needs", name);
        error_remedy(why, 0, "run `memtrace scan -p PID -o FILE`, or record with --scan auto");
    } else if (!depths) {
        error_set(why, 0, "no scan ended in the selected time, and the view '%s' needs one", name);
        error_remedy(why, 0,
                     "select or record a longer time, or run `memtrace scan -p PID -o FILE`");
    } else if (depths < 1U << SCAN_CENSUS) {
        error_set(why, 0, "the scan could not walk the heap, which the view '%s' needs", name);
        error_remedy(why, 0, "`memtrace report` gives the reason, and the parts of RSS");
    } else if (depths < 1U << views[view].scan_depth) {
        error_set(why, 0,
                  "the scan was only a census, which follows no pointers, and the view '%s' needs "
                  "them",
                  name);
        error_remedy(why, 0, "`memtrace report --view heap` gives the census, and the reason");
    } else {
        return true;
    }
    return false;
}
