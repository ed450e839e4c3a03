/* Marked blocks are given to the scan as traced ones, with a stack for each name. Its sums then
 * tell what it made of those very blocks. */
#include "tests/support/scanned.h"

#include "process/proc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct preload preloads[PRELOAD_COUNT] = {
    {"glibc", ""},
    {"jemalloc", "libjemalloc.so.2"},
    {"tcmalloc", "libtcmalloc_minimal.so.4"},
    {"mimalloc", "libmimalloc.so.2"},
};

static size_t running_threads(pid_t pid)
{
    struct pids threads = {0};
    size_t count = 0;

    proc_threads(pid, &threads);
    array_each (thread, &threads.list) {
        char *call = proc_text(*thread, "syscall");

        count += text_matches(call, "running*");
        free(call);
    }
    array_free(&threads.list);
    return count;
}

static void await_rest(struct child *target, size_t running)
{
    uint64_t deadline = 0;

    target_await(target);
    while (running_threads(target->pid) > running)
        test_wait(&deadline, "the target's threads to sleep");
}

struct child *scanned_start(struct test *test, const struct preload *preload,
                            const char *const *command, size_t running)
{
    const char *const *start = WORDS("env", test_format(test, "LD_PRELOAD=%s", preload->library),
                                     target_path(test, command[0]));
    struct child *target = child_start(test, test_join(test, start, command + 1));

    await_rest(target, running);
    return target;
}

void scanned_resume(struct child *target, size_t running)
{
    target_resume(target);
    await_rest(target, running);
}

struct run {
    const struct scan_options *options;
    struct traced_blocks blocks;
};

static bool proceed(void *context, const struct scan_progress *progress)
{
    const struct scan_options *options = ((struct run *)context)->options;

    return !options->proceed || options->proceed(options->context, progress);
}

static void give_marks(void *context, uint64_t before_ns, struct traced_blocks *out)
{
    (void)before_ns;
    array_each (block, &((struct run *)context)->blocks.list)
        *array_add(&out->list) = *block;
}

static struct marked *find_marks(const struct scanned *scanned, const char *name)
{
    array_each (marks, &scanned->marks)
        if (!strcmp(marks->name, name))
            return marks;
    return NULL;
}

/* A line is "block NAME ADDRESS REQUESTED ACTUAL". */
static void read_marks(struct scanned *scanned, char *text, struct traced_blocks *out)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        if (strcmp(strsep(&line, " "), "block"))
            continue;

        const char *name = strsep(&line, " ");
        struct marked *marks = find_marks(scanned, name);
        if (!marks) {
            marks = array_add(&scanned->marks);
            snprintf(marks->name, sizeof(marks->name), "%s", name);
            marks->is_lost = text_matches(name, "lost*");
        }
        *array_add(&out->list) = (struct traced_block){.address = strtoull(line, &line, 16),
                                                       .stack = marks - scanned->marks.items + 1};
        marks->requested += strtoull(line, &line, 10);
        marks->total.bytes += strtoull(line, &line, 10);
        marks->total.blocks++;
    }
}

static void compare_with_marks(struct scanned *scanned)
{
    const struct scan_summary *summary = &scanned->scan.summary;

    scanned->falsely_certain = summary->certainly_lost.blocks;
    array_each (sum, &scanned->scan.sums) {
        if (!sum->stack || sum->is_inferred)
            continue;
        assert_in_range(sum->stack, 1, scanned->marks.count);

        struct marked *marks = &scanned->marks.items[sum->stack - 1];
        marks->seen += sum->total.blocks;
        marks->resident += sum->resident;
        marks->accused += sum->is_lost ? sum->total.blocks : 0;
        marks->certain += sum->is_lost && sum->is_certain ? sum->total.blocks : 0;
    }
    array_each (marks, &scanned->marks) {
        if (!marks->is_lost)
            continue;
        scanned->truly_lost.blocks += marks->total.blocks;
        scanned->truly_lost.bytes += marks->total.bytes;
        scanned->found += marks->accused;
        scanned->falsely_certain -= marks->certain;
    }
    scanned->falsely_accused = summary->lost.blocks - scanned->found;
}

static void assert_adds_up(const struct scanned *scanned)
{
    const struct scan_summary *summary = &scanned->scan.summary;
    uint64_t parts = 0, blocks = 0, bytes = 0, lost_bytes = 0, held_bytes = 0;

    for (int part = 0; part < MEMORY_PART_COUNT; part++) {
        assert_scan(scanned, summary->parts[part] <= summary->memory.rss + summary->memory.swapped);
        parts += summary->parts[part];
    }
    array_each (sum, &scanned->scan.sums) {
        blocks += sum->total.blocks;
        bytes += sum->total.bytes;
        lost_bytes += sum->is_lost ? sum->total.bytes : 0;
        held_bytes += sum->holder ? sum->total.bytes : 0;
    }
    assert_scan(scanned, parts == summary->memory.rss + summary->memory.swapped);
    assert_scan(scanned, blocks == summary->in_use.blocks && bytes == summary->in_use.bytes);
    assert_scan(scanned, lost_bytes == summary->lost.bytes);
    assert_scan(scanned, summary->depth < SCAN_WHOLE || lost_bytes + held_bytes == bytes);
}

static void own_scan(struct test *test, struct scan *scan)
{
    array_each (note, &scan->summary.notes)
        test_own(test, note->text);
    array_each (label, &scan->labels)
        test_own(test, *label);
    test_own(test, scan->summary.notes.items);
    test_own(test, scan->labels.items);
    test_own(test, scan->steps.items);
    test_own(test, scan->sums.items);
    test_own(test, scan->witnesses.items);
}

struct scanned *scanned_run(struct test *test, struct child *target,
                            const struct scan_options *options)
{
    static const struct scan_options whole = {.depth = SCAN_WHOLE};
    struct scanned *scanned = test_own(test, memory_new(1, sizeof(*scanned)));
    struct run run = {.options = options ? options : &whole};
    struct scan_options with_marks = {.depth = run.options->depth,
                                      .memory_limit = run.options->memory_limit,
                                      .proceed = proceed,
                                      .traced = give_marks,
                                      .context = &run};
    struct error error = {0};
    struct scanner *scanner;

    scanned->test = test;
    read_marks(scanned, file_read(test, target->out_path), &run.blocks);
    test_own(test, scanned->marks.items);
    test_own(test, run.blocks.list.items);
    assert_int_equal(scanner_open(target->pid, NULL, &scanner, &error), 0);
    scanned->result = scanner_run(scanner, &with_marks, &scanned->scan);
    scanner_close(scanner);
    own_scan(test, &scanned->scan);
    compare_with_marks(scanned);
    assert_adds_up(scanned);
    return scanned;
}

const struct marked *scanned_marks(const struct scanned *scanned, const char *name)
{
    const struct marked *marks = find_marks(scanned, name);

    if (!marks)
        test_fail("the target marked no block as %s", name);
    return marks;
}

bool scanned_has_note(const struct scanned *scanned, enum scan_note_kind kind, const char *pattern)
{
    array_each (note, &scanned->scan.summary.notes)
        if (note->kind == kind && text_matches(note->text, pattern))
            return true;
    return false;
}

static const char *path_of(const struct scanned *scanned, uint32_t number)
{
    const struct holder_step *step = &scanned->scan.steps.items[number - 1];
    const char *label = scanned->scan.labels.items[step->label];

    if (!step->parent)
        return label;
    return test_format(scanned->test, "%s;%s", path_of(scanned, step->parent), label);
}

struct folded *scanned_holders(const struct scanned *scanned)
{
    struct folded *folded = test_own(scanned->test, memory_new(1, sizeof(*folded)));

    array_each (sum, &scanned->scan.sums)
        if (sum->holder)
            *array_add(&folded->lines) =
                (struct folded_line){path_of(scanned, sum->holder), (int64_t)sum->total.blocks};
    test_own(scanned->test, folded->lines.items);
    return folded;
}

static void show(const struct scanned *scanned)
{
#define AS_PART_NAME(id, name, words) name,
    static const char *const part_names[] = {MEMORY_PARTS(AS_PART_NAME)};
    const struct scan_summary *summary = &scanned->scan.summary;

    print_error("%s, result %d, depth %d: %" PRIu64 " blocks in use, %" PRIu64 " lost\n",
                summary->allocator, scanned->result, summary->depth, summary->in_use.blocks,
                summary->lost.blocks);
    for (int part = 0; part < MEMORY_PART_COUNT; part++)
        print_error("  %s: %" PRIu64 " bytes\n", part_names[part], summary->parts[part]);
    array_each (note, &summary->notes)
        print_error("  note %d: %s\n", note->kind, note->text);
    array_each (sum, &scanned->scan.sums) {
        const struct marked *marks =
            sum->stack && !sum->is_inferred ? &scanned->marks.items[sum->stack - 1] : NULL;

        if (sum->is_lost == (marks && marks->is_lost))
            continue;
        print_error("  %" PRIu64 " of %s, marked %s: %s\n", sum->total.blocks,
                    scanned->scan.labels.items[sum->label], marks ? marks->name : "not at all",
                    sum->holder       ? path_of(scanned, sum->holder)
                    : sum->is_certain ? "certainly lost"
                                      : "not held");
    }
}

void scanned_assert(const struct scanned *scanned, bool holds, const char *condition, int line)
{
    if (holds)
        return;
    show(scanned);
    test_fail("line %d: not true: %s", line, condition);
}

void assert_exactly_lost(const struct scanned *scanned)
{
    const struct scan_summary *summary = &scanned->scan.summary;

    assert_scan(scanned, scanned->result == 0 && summary->depth == SCAN_WHOLE);
    assert_scan(scanned, scanned->falsely_accused == 0);
    assert_scan(scanned, scanned->found == scanned->truly_lost.blocks);
    assert_scan(scanned, summary->lost.bytes == scanned->truly_lost.bytes);
}
