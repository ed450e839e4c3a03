/* Puts empty probes on the sites that memtrace would probe in a process, for as long as its input
 * stays open. It first prints a line for each site, and then "ready".
 *
 * usage: idle-probes PID */
#include "process/search_order.h"
#include "trace/kernel/kernel.h"
#include "trace/plan/plan.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct probe_plans plan_process(const struct process_code *code)
{
    struct module_list modules = {0};
    ARRAY(struct object *) objects = {0};
    struct probe_plans plans;
    struct error error = {0};

    process_code_search_order(code, &modules);
    array_each (module, &modules.list)
        *array_add(&objects) = (*module)->object;
    if (probe_plan_process(objects.items, objects.count, &(struct probe_options){0}, &plans,
                           &error))
        errx(1, "%s", error.cause);
    array_free(&objects);
    array_free(&modules.list);
    return plans;
}

static void attach(struct probe_link link, const struct probe_plan *plan, struct descriptors *links)
{
    char *path = text_format("/proc/self/fd/%d", object_fd(plan->object));
    ARRAY(uint64_t) offsets = {0};
    uint64_t *zeroes = memory_new(plan->sites.count + 1, sizeof(uint64_t));

    array_each (site, &plan->sites) {
        *array_add(&offsets) = site->offset;
        printf("%s %#" PRIx64 " %s of %s, %s\n", plan->allocator, site->offset,
               site->cookie.role == ROLE_RETURN ? "end" : "entry", site->function,
               site->cookie.flags & PROBE_SINGLE_STEPPED ? "single-stepped" : "emulated");
    }

    struct link_sites sites = {.path = path,
                               .offsets = offsets.items,
                               .semaphores = zeroes,
                               .cookies = zeroes,
                               .count = (uint32_t)offsets.count};
    int result = probe_links_create(link, &sites, links);
    if (result)
        errx(1, "cannot probe %s: %s", plan->allocator, strerror(-result));
    free(zeroes);
    array_free(&offsets);
    free(path);
}

int main(int count, char **arguments)
{
    pid_t pid = count == 2 ? (pid_t)strtol(arguments[1], NULL, 10) : 0;
    struct kernel_options options = {.max_counters = 1, .max_blocks = 1};
    struct kernel kernel = {0};
    struct descriptors links = {0};
    struct error error = {0};
    struct process_code code;
    struct modules modules;
    struct probe_link link;

    if (pid <= 0)
        errx(2, "usage: idle-probes PID");
    modules_init(&modules);
    process_code_init(&code, pid, &modules);
    if (process_code_read_maps(&code))
        errx(1, "cannot read the mappings of process %d", pid);
    if (kernel_load(&kernel, &options, &error))
        errx(1, "%s", error.cause);
    if (kernel_choose_link(&kernel, PROGRAM_IDLE, pid, pid, &link))
        errx(1, "cannot load the empty program");

    struct probe_plans plans = plan_process(&code);
    array_each (plan, &plans.list)
        attach(link, plan, &links);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    descriptors_close(&links);
    probe_plans_free(&plans);
    kernel_unload(&kernel);
    process_code_free(&code);
    modules_free(&modules);
    return 0;
}
