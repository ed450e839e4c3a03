/* A synthetic machine through the recorder and back: samples, threads, mappings and --keep. */
#include "analysis/aggregator/add_epoch.h"
#include "analysis/profile/profile.h"
#include "app/commands/report.h"
#include "app/session/recorder.h"
#include "app/top/listing.h"
#include "binary/symbol/kallsyms.h"
#include "model/container.h"
#include "tests/support/exported.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define SERVER "server (10);[cgroup /docker/" ID "];[container 0123456789ab];"
#define JOBS 20
#define SELECT(...) ((struct selection){__VA_ARGS__})

static void add_count(struct process_epoch *part, enum metric kind, uint32_t stack, uint32_t born,
                      int64_t blocks, int64_t value)
{
    *array_add(&part->counts) =
        (struct count){.metric = kind,
                       .stack = stack,
                       .born_first = born,
                       .born_last = born,
                       .amount = {.blocks = blocks, .requested = value, .actual = value}};
}

static void define_process(struct epoch *epoch, uint32_t id, int32_t pid, const char *name,
                           const char *cgroup)
{
    *array_add(&epoch->new_processes) = (struct process_definition){
        .id = id, .pid = pid, .name = text_copy(name), .cgroup = text_copy(cgroup)};
    *array_add(&epoch->new_modules) = (struct module_definition){id, text_copy(name), NULL};
}

static void define_stack(struct epoch *epoch, uint32_t id, uint32_t process, int32_t thread,
                         uint64_t address)
{
    struct frame frame = {address, process, FRAME_NATIVE};

    *array_add(&epoch->new_stacks) = (struct stack_definition){
        id, process, thread, 0, STACK_WHOLE, 1, memory_copy(&frame, sizeof(frame))};
}

/* Each second it leaks 100 bytes, maps two pages and unmaps one of the second before. Its threads
 * run 30 and 10 ms in the same code, and the second waits for the rest. */
static void add_server(struct epoch *epoch, enum heap_mode mode)
{
    struct process_epoch *part = array_add(&epoch->processes);
    uint32_t now = epoch->number;

    *part = (struct process_epoch){.process = 1, .mode = mode};
    part->memory = (struct memory_use){.rss = 9000 + 1000 * now, .anonymous = 1000 * now};
    if (now == 1) {
        define_process(epoch, 1, 10, "server", "/docker/" ID);
        define_stack(epoch, 1, 1, 10, 0xa);
        define_stack(epoch, 2, 1, 11, 0xa);
        *array_add(&epoch->new_threads) = (struct thread_definition){1, 11, "worker"};
    }
    if (mode != HEAP_OFF)
        add_count(part, METRIC_ALLOC, 1, now, 1, 100);
    add_count(part, METRIC_CPU, 1, now, 3, 30 * NS_PER_MS);
    add_count(part, METRIC_CPU, 2, now, 1, 10 * NS_PER_MS);
    add_count(part, METRIC_OFF_CPU, 2, now, 1, 990 * NS_PER_MS);
    add_count(part, METRIC_MAPPED, 1, now, 1, 8192);
    if (now > 1)
        add_count(part, METRIC_UNMAPPED, 1, now - 1, 0, 4096);
}

/* Each lives for one epoch, in code of its own. One more process never does anything. */
static void add_others(struct epoch *epoch)
{
    if (epoch->number == 1)
        define_process(epoch, 2, 20, "idler", "/");
    array_add(&epoch->processes)->process = 2;
    for (uint32_t id = epoch->number * JOBS; id < (epoch->number + 1) * JOBS; id++) {
        struct process_epoch *part = array_add(&epoch->processes);

        *part = (struct process_epoch){.process = id, .ended = true};
        define_process(epoch, id, (int32_t)(1000 + id), "job", "/");
        define_stack(epoch, id, id, (int32_t)(1000 + id), id);
        add_count(part, METRIC_CPU, id, epoch->number, 1, id);
        *array_add(&epoch->retired_modules) = id;
    }
}

/* A stack that is sampled once and never again. */
static void add_passing_stack(struct epoch *epoch)
{
    uint32_t id = 1000000 + epoch->number;

    define_stack(epoch, id, 1, 10, id);
    add_count(epoch->processes.items, METRIC_FAULT, id, epoch->number, 1, 4096);
    *array_add(&epoch->retired_stacks) = id;
}

static void record(const char *path, enum heap_mode mode, uint32_t seconds, uint32_t keep)
{
    struct recorder_options options = {.recording = path,
                                       .keep_ns = keep * NS_PER_S,
                                       .top = 3,
                                       .json = "lines.json",
                                       .reports = fopen("reports", "w")};
    struct recorder *recorder = NULL;

    assert_int_equal(recorder_open(&options, &recorder, &error), 0);
    assert_int_equal(recorder_start(recorder, NS_PER_S, &error), 0);
    for (uint32_t number = 1; number <= seconds; number++) {
        struct epoch epoch = {
            .sampling = {CPU_WALL, 100, .mappings = true, .whole_machine = true},
            .number = number,
            .start_ns = (number - 1) * NS_PER_S,
            .end_ns = number * NS_PER_S,
            .ends_interval = true,
            .losses[LOSS_BLOCKS] = number < 3,
        };

        add_server(&epoch, mode);
        add_passing_stack(&epoch);
        add_others(&epoch);
        if (recorder_add(recorder, &epoch, &error))
            fail_msg("%s", error.cause);
        epoch_clear(&epoch);
    }
    assert_int_equal(recorder_finish(recorder, &error), 0);
    recorder_close(recorder);
    fclose(options.reports);
}

static void assert_exported(struct selection selection, const char *json)
{
    char *command = text_format("grep -qF '%s' out", json);

    assert_int_equal(export(FORMAT_JSON, selection), 0);
    shell(command);
    free(command);
}

static void threads_are_merged_split_or_selected(void **state)
{
    (void)state;
    record("r.db", HEAP_OFF, 2, 0);
    assert_folded(SELECT(.any_view = true, .pid = 10), SERVER "[server+0xa] 80000000\n");
    assert_folded(
        SELECT(.view = VIEW_CPU, .weight = WEIGHT_BLOCKS, .pid = 10, .split_threads = true), SERVER
        "[thread server (10)];[server+0xa] 6\n" SERVER "[thread worker (11)];[server+0xa] 2\n");
    assert_folded(SELECT(.view = VIEW_CPU, .thread = "10"), SERVER "[server+0xa] 60000000\n");
    assert_folded(SELECT(.view = VIEW_WALL, .thread = "worker"),
                  SERVER "[server+0xa] 20000000\n" SERVER "[server+0xa];[off-cpu] 1980000000\n");
    assert_int_equal(export(FORMAT_FOLDED, SELECT(.view = VIEW_CPU, .thread = "nobody")), -ESRCH);
}

static void a_machines_overhead_is_that_of_the_probes(void **state)
{
    (void)state;
    record("r.db", HEAP_EXACT, 2, 0);
    shell("grep -q 'overhead .* of one CPU, in the probes alone' reports");
}

static void what_was_not_recorded_is_refused_with_its_flag(void **state)
{
    (void)state;
    record("r.db", HEAP_OFF, 2, 0);
    shell(
        "! grep -v MISSED reports | grep -i 'heap\\|alloc \\|leak' && grep -q 'sampler wall at 100 "
        "Hz' reports");
    shell(
        "grep -A1 'Processes by growth' reports | grep -q '+1000 B .* server (pid 10, container'");
    assert_int_equal(export(FORMAT_FOLDED, SELECT(.view = VIEW_FAULTS)), -ENOTSUP);
    assert_non_null(strstr(error.remedy, "--faults"));
    assert_int_equal(export(FORMAT_FOLDED, SELECT(.view = VIEW_LIVE)), -ENOTSUP);
    assert_non_null(strstr(error.remedy, "--heap"));
    unlink("r.db");
    record("r.db", HEAP_EXACT, 2, 0);
    assert_int_equal(export(FORMAT_FOLDED, SELECT(.view = VIEW_LIVE, .split_threads = true)),
                     -ENOTSUP);
    assert_non_null(strstr(error.remedy, "--by-thread"));
}

static void old_epochs_leave_and_what_is_live_stays(void **state)
{
    const struct moment early = {MOMENT_RELATIVE, 20 * NS_PER_S};
    const struct moment late = {MOMENT_RELATIVE, 97 * NS_PER_S};

    (void)state;
    record("r.db", HEAP_EXACT, 100, 8);
    assert_folded(SELECT(.view = VIEW_LIVE), SERVER "[server+0xa] 10000\n");
    assert_folded(SELECT(.view = VIEW_LEAKS), SERVER "[server+0xa] 10000\n");
    assert_folded(SELECT(.view = VIEW_ALLOC), SERVER "[server+0xa] 800\n");
    assert_folded(SELECT(.view = VIEW_LIVE, .from = late), SERVER "[server+0xa] 300\n");
    assert_folded(SELECT(.view = VIEW_LIVE, .older_ns = 5 * NS_PER_S),
                  SERVER "[server+0xa] 9500\n");
    assert_folded(SELECT(.view = VIEW_MMAP), SERVER "[server+0xa] 413696\n");
    assert_folded(SELECT(.view = VIEW_MMAP, .from = late), SERVER "[server+0xa] 16384\n");
    assert_folded(SELECT(.view = VIEW_CPU, .pid = 2999),
                  "job (2999);[cgroup /];[job+0x7cf] 1999\n");
    assert_int_equal(export(FORMAT_JSON, SELECT(.view = VIEW_CPU, .pid = 1100)), -ESRCH);
    assert_int_equal(export(FORMAT_JSON, SELECT(.from = early)), -ERANGE);
    assert_int_equal(export(FORMAT_JSON, SELECT(.to = early)), -ERANGE);
    assert_int_equal(export(FORMAT_JSON, SELECT(.older_ns = 50 * NS_PER_S)), -ERANGE);
    assert_int_equal(export(FORMAT_CSV, SELECT(.view = VIEW_LIVE)), -ENOTSUP);
    assert_int_equal(export(FORMAT_JSON, SELECT(.view = VIEW_LIVE)), 0);
    shell("grep -q '\"losses\":{\"[a-z_-]*\":2}' out");
    shell("tail -n 1 lines.json | grep -q '\"leaks\":\\[{\"blocks\":100,'");
}

static void a_longer_run_keeps_no_more(void **state)
{
    struct stat shorter, longer;

    (void)state;
    record("short.db", HEAP_EXACT, 60, 8);
    record("r.db", HEAP_EXACT, 300, 8);
    assert_int_equal(stat("short.db", &shorter) | stat("r.db", &longer), 0);
    assert_in_range(longer.st_size, 1, shorter.st_size * 5 / 4);
    /* The server's two stacks, and those of 8 epochs; the idler has a row in the base alone. */
    shell("test \"$(sqlite3 r.db 'SELECT count(*) FROM stack; SELECT count(*) FROM name; "
          "SELECT count(*) FROM module; SELECT count(*) FROM process_epoch WHERE process = 2' "
          "| xargs)\" = '170 169 162 1'");
}

/* Process n holds n KiB of heap and twice that of mappings, and ends in epoch n + 1. Process 4
 * comes and goes within the last epoch. */
static void the_parts_of_rss_are_of_the_processes_in_it(void **state)
{
    static const uint64_t running_kib[] = {[1] = 1 + 2 + 3, 2 + 3, 3, 3};
    struct catalog catalog;
    struct aggregator aggregator;

    (void)state;
    catalog_init(&catalog);
    for (uint32_t id = 1; id <= 4; id++) {
        catalog_put_process(&catalog, &(struct process_definition){.id = id, .pid = (int32_t)id});
        catalog_add_stack(&catalog, id, (struct stack){.process = id});
    }
    aggregator_init(&aggregator, &catalog, WHOLE_RUN);
    for (uint32_t now = 1; now <= 4; now++) {
        struct epoch epoch = {.number = now, .start_ns = now - 1, .end_ns = now};

        for (uint32_t id = now == 1 ? 1 : now - 1; id <= (now == 4 ? 4 : 3); id++) {
            struct process_epoch *part = array_add(&epoch.processes);

            *part = (struct process_epoch){
                .process = id, .mode = HEAP_EXACT, .ended = id < now || id == 4};
            if (!part->ended)
                part->memory = (struct memory_use){.rss = 9216ULL * id, .anonymous = 8192ULL * id};
            if (now == 1 || id == 4) {
                add_count(part, METRIC_ALLOC, id, now, 1, 1024LL * id);
                add_count(part, METRIC_MAPPED, id, now, 1, 2048LL * id);
            }
        }
        assert_int_equal(aggregator_add(&aggregator, &epoch), 0);
        epoch_clear(&epoch);

        struct rss_parts parts = aggregator_rss_parts(&aggregator, &aggregator.all);
        assert_int_equal(parts.heap, 1024 * running_kib[now]);
        assert_int_equal(parts.mappings, 2048 * running_kib[now]);
        assert_int_equal(parts.rest, (8192 - 1024 - 2048) * running_kib[now]);
        assert_int_equal(parts.without_ended, now > 1);
    }
    aggregator_free(&aggregator);
    catalog_free(&catalog);
}

/* Of a block a second, 8 seconds are kept: 92 of 100 blocks are older, or 4 of 12. */
static void blocks_from_the_dropped_time_are_the_oldest(void **state)
{
    const struct moment late = {MOMENT_RELATIVE, 94 * NS_PER_S};

    (void)state;
    record("r.db", HEAP_EXACT, 100, 8);
    shell("grep 'oldest blocks' reports | tail -n 1 | grep -q 'oldest blocks are over'");
    assert_exported(SELECT(.view = VIEW_LEAKS),
                    "\"oldest_seconds\":8.0,\"median_seconds\":8.0,\"lower_bounds\":true");
    assert_exported(SELECT(.view = VIEW_LEAKS, .from = late),
                    "\"median_seconds\":3.0,\"lower_bounds\":false");
    unlink("r.db");
    record("r.db", HEAP_EXACT, 12, 8);
    assert_exported(SELECT(.view = VIEW_LEAKS),
                    "\"oldest_seconds\":8.0,\"median_seconds\":6.0,\"lower_bounds\":true");
}

static void time_has_no_requested_size_to_weigh_by(void **state)
{
    (void)state;
    record("r.db", HEAP_OFF, 2, 0);
    assert_folded(SELECT(.view = VIEW_CPU, .weight = WEIGHT_REQUESTED, .pid = 10),
                  SERVER "[server+0xa] 80000000\n");
}

static void a_count_of_waits_is_shown(void **state)
{
    struct selection counted = {.view = VIEW_WALL, .weight = WEIGHT_BLOCKS, .pid = 10};
    struct arguments arguments = {.recording = "r.db", .selection = counted, .leak_limit = NO_SIZE};
    FILE *out = fopen("text", "w");

    (void)state;
    record("r.db", HEAP_OFF, 2, 0);
    assert_exported(counted, "\"off_cpu\":{\"ns\":1980000000,\"waits\":2}");
    assert_exported(counted, "\"waits\":2,\"samples\":8");
    assert_int_equal(report_run(&arguments, out, &error), 0);
    fclose(out);
    shell("grep -q 'in 8 samples and 2 waits, from 2 stacks' text && "
          "grep -q '1.98 s in 2 waits off CPU (20.0%)' text");
}

/* A window every `gap` seconds sees 4 blocks that stay, and 4 that are gone by the next. */
static void take_turns(struct catalog *catalog, struct aggregator *aggregator, uint32_t gap)
{
    catalog_init(catalog);
    catalog_put_process(catalog, &(struct process_definition){.id = 1, .pid = 7});
    for (uint32_t id = 1; id <= 2; id++)
        catalog_add_stack(catalog, id, (struct stack){.process = 1, .scope = id});
    aggregator_init(aggregator, catalog, WHOLE_RUN);
    for (uint32_t now = 1; now <= 120; now++) {
        struct epoch epoch = {.sampling.whole_machine = true,
                              .number = now,
                              .ends_interval = true,
                              .start_ns = (now - 1) * NS_PER_S,
                              .end_ns = now * NS_PER_S};
        struct process_epoch *part = array_add(&epoch.processes);
        uint64_t bytes = now * 100000ULL;

        *part = (struct process_epoch){.process = 1,
                                       .mode = now < gap ? HEAP_OFF : HEAP_WINDOWED,
                                       .rebased = now == gap,
                                       .windows = now % gap == 0,
                                       .memory = {bytes, bytes, 0, bytes}};
        for (uint32_t born = gap; born <= now; born += gap) {
            add_count(part, METRIC_SURVIVOR, 1, born, 1000LL * gap, 100000LL * gap);
            if (born + gap > now)
                add_count(part, METRIC_SURVIVOR, 2, born, 1000LL * gap, 100000LL * gap);
        }
        array_each (count, &part->counts) {
            double actual = (double)count->amount.actual;

            count->amount.samples = 4;
            count->amount.below = actual / 2;
            count->amount.above = actual;
            count->amount.variance = actual * actual / 4;
            count->evidence = EVIDENCE_UNCHANGED;
        }
        assert_int_equal(aggregator_add(aggregator, &epoch), 0);
        epoch_clear(&epoch);
    }
}

static void a_leak_is_found_from_three_windows_or_more(void **state)
{
    (void)state;
    for (uint32_t gap = 3; gap < 60; gap++) {
        struct catalog catalog;
        struct aggregator aggregator;
        struct profile leaks;

        take_turns(&catalog, &aggregator, gap);
        profile_build(&aggregator, &(struct profile_request){.view = VIEW_LEAKS}, &leaks);
        assert_int_equal(leaks.search.too_short, gap > 40);
        assert_int_equal(leaks.entries.count, gap <= 40);
        array_each (entry, &leaks.entries) {
            assert_int_equal(entry->stack->id, 1);
            assert_in_range(entry->suspicion.rate, 90000, 110000);
        }
        profile_free(&leaks);
        aggregator_free(&aggregator);
        catalog_free(&catalog);
    }
}

/* At 120 s the process has 12,000,000 bytes, and its survivors come to 13,000,000. */
static void top_keeps_its_ranges_within_memory(void **state)
{
    struct catalog catalog;
    struct aggregator aggregator;
    struct view_model model = {0};
    struct profile_request request = {.view = VIEW_LIVE};
    struct listing_rows rows = {0};

    (void)state;
    take_turns(&catalog, &aggregator, 10);
    view_model_take_summary(&model, &aggregator, &request, false);
    view_model_take_stacks(&model, &aggregator, request);
    listing_find_rows(&model, &(struct listing){.processes = true, .filter = ""}, &rows);
    assert_int_equal(quantity_range(rows.whole.amount).high, 13000000);
    assert_int_equal(quantity_range(rows.list.items[0].total.amount).high, 13000000);
    array_free(&rows.list);
    view_model_clear(&model);
    aggregator_free(&aggregator);
    catalog_free(&catalog);
}

static void containers_are_read_from_cgroup_paths(void **state)
{
    static const char *const inside[] = {
        "/docker/" ID,
        "/system.slice/docker-" ID ".scope",
        "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope",
        "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
        "/kubepods.slice/crio-" ID ".scope/container",
        "/machine.slice/libpod-" ID ".scope",
    };
    static const char *const outside[] = {"", "/", "/user.slice", "/docker/" ID "0",
                                          "/machine.slice/libpod-conmon-" ID ".scope"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_string_equal(container_of_cgroup(inside[i]).id, ID);
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_string_equal(container_of_cgroup(outside[i]).id, "");
}

static void kernel_addresses_get_their_function(void **state)
{
    struct kallsyms kallsyms = {.path = "symbols"};

    (void)state;
    shell("printf '1000 T _stext\\n1000 T first\\n10f0 T __pfx_second\\n1100 t second\\n"
          "1200 T _etext\\n1300 D data\\nbad\\n9000 t late\\t[module]\\n' > symbols");
    assert_null(kallsyms_name(&kallsyms, 0xfff));
    assert_string_equal(kallsyms_name(&kallsyms, 0x10ff), "first");
    assert_string_equal(kallsyms_name(&kallsyms, 0x1100), "second");
    assert_null(kallsyms_name(&kallsyms, 0x1300));
    assert_string_equal(kallsyms_name(&kallsyms, 0x9010), "late");
    assert_null(kallsyms_name(&kallsyms, 0x900000));
    kallsyms_free(&kallsyms);
    assert_true(kernel_function_is_probing("uprobe_notify_resume"));
    assert_true(kernel_function_is_probing("bpf_prog_ae83319278672478_heap_entry"));
    assert_false(kernel_function_is_probing("bpf_prog_ae83319278672478_firewall"));
    assert_false(kernel_function_is_probing("uprobe_mmap"));
}

static void a_range_of_live_blocks_fits_in_memory(void **state)
{
    struct memory_use memory = {.rss = 60000, .anonymous = 50000, .swapped = 5000, .data = 90000};
    struct quantity live = {.blocks = 100, .actual = 20000, .samples = 9, .above = 280000};

    (void)state;
    assert_int_equal(quantity_range(quantity_within(live, memory)).high, 55000);
    live.blocks = 2;
    assert_int_equal(quantity_range(quantity_within(live, memory)).high, 90000);
    assert_int_equal(quantity_range(quantity_within(live, (struct memory_use){0})).high, 300000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(threads_are_merged_split_or_selected),
        SCRATCH_TEST(a_machines_overhead_is_that_of_the_probes),
        SCRATCH_TEST(what_was_not_recorded_is_refused_with_its_flag),
        SCRATCH_TEST(old_epochs_leave_and_what_is_live_stays),
        SCRATCH_TEST(a_longer_run_keeps_no_more),
        SCRATCH_TEST(the_parts_of_rss_are_of_the_processes_in_it),
        SCRATCH_TEST(blocks_from_the_dropped_time_are_the_oldest),
        SCRATCH_TEST(time_has_no_requested_size_to_weigh_by),
        SCRATCH_TEST(a_count_of_waits_is_shown),
        SCRATCH_TEST(a_leak_is_found_from_three_windows_or_more),
        SCRATCH_TEST(top_keeps_its_ranges_within_memory),
        SCRATCH_TEST(containers_are_read_from_cgroup_paths),
        SCRATCH_TEST(kernel_addresses_get_their_function),
        SCRATCH_TEST(a_range_of_live_blocks_fits_in_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
