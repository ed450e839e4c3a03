#include "trace/attach/trigger_probes.h"

#include "allocator/jemalloc/malloc_conf.h"
#include "trace/attach/links.h"
#include "trace/trigger/plan.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The triggers in one file, for all the processes that map it. */
struct trigger_file {
    struct loaded_module *module; /* held */
    struct trigger_plans plans;   /* one */
    struct site_list sites;       /* those that the user has asked for */
    struct site_list mallctl;
};

struct trigger_files {
    ARRAY(struct trigger_file) list;
    struct table sites;   /* their numbers, by a hash of the struct trigger_site */
    uint64_t most_events; /* of any process whose triggers are out */
    bool had_obstacle;    /* in any such process */
};

static const struct trigger_file *file_at(const struct traced_process *process, size_t index)
{
    return &process->table->trigger_files->list.items[index];
}

/* Without heap probes there is no budget to hold a program that polls it all the time. */
static bool watches_mallctl(const struct capture_options *options)
{
    return (heap_mode_has(options->heap, MODE_TRACES_HEAP) || options->cuts.obey_mallctl) &&
           !options->sampling.whole_machine;
}

bool trigger_probes_are_wanted(const struct capture_options *options)
{
    return watches_mallctl(options) || options->cuts.triggers.list.count;
}

static bool has_open_calls(const struct triggers *triggers)
{
    array_each (trigger, &triggers->list) {
        if (trigger_ends_at_return(triggers, trigger))
            return true;
    }
    return false;
}

/* They matter to the allocations that follow. Without a trap for each of those, one for each
 * longjmp would be out of proportion. */
static bool watches_escapes(const struct capture_options *options)
{
    return has_open_calls(&options->cuts.triggers) &&
           heap_mode_has(options->heap, MODE_PROBES_STAY);
}

void trigger_probes_fill_settings(const struct cut_options *cuts, struct settings *settings)
{
    settings->has_scopes = triggers_have(&cuts->triggers, TRIGGER_SCOPE);
    settings->has_event_end = triggers_have(&cuts->triggers, TRIGGER_EVENT_END);
    settings->has_open_calls = has_open_calls(&cuts->triggers);
    settings->obeys_mallctl = cuts->obey_mallctl;
    settings->start_event = cuts->start_event;
    settings->stop_event = cuts->stop_event;
    settings->dump_every = cuts->dump_every;
    settings->scope_skip = cuts->scope_skip;
    settings->snapshot_above = cuts->snapshot_above;
    settings->report_above = cuts->report_above;
}

/* Gives the site's key in the kernel's map, or a negative errno. Sites that are alike share one. */
static int publish_site(struct process_table *processes, const struct trigger_site *site)
{
    uint64_t hash = hash_bytes(site, sizeof(*site), 0);
    const uint32_t *known = table_find(&processes->trigger_files->sites, hash);
    uint32_t number = known ? *known : (uint32_t)processes->trigger_files->sites.count;

    if (!known &&
        bpf_map_update_elem(processes->context->kernel.maps[MAP_TRIGGER_SITES], &number, site, 0))
        return -errno;
    *(uint32_t *)table_put(&processes->trigger_files->sites, hash) = number;
    return (int)number;
}

static int list_places(struct process_table *processes, struct trigger_file *file, bool returns)
{
    array_each (place, &file->plans.list.items->places) {
        if (returns != !!(place->site.flags & (SITE_RETURNS | SITE_MALLCTL_RETURNS)))
            continue;

        int number = publish_site(processes, &place->site);
        bool is_asked_for = place->site.triggers || place->site.flags & ENDING_SITES;
        if (number < 0)
            return number;
        site_list_add(is_asked_for ? &file->sites : &file->mallctl, place->offset, place->semaphore,
                      (uint64_t)number);
    }
    return 0;
}

/* Takes over the plan. */
static int add_file(struct process_table *processes, struct loaded_module *module,
                    const struct trigger_plan *plan)
{
    struct trigger_file *file = array_add(&processes->trigger_files->list);

    module->users++;
    file->module = module;
    *array_add(&file->plans.list) = *plan;
    file->sites.object = file->mallctl.object = plan->object;
    /* The returns come first, so that no call is seen to begin and not to end. */
    int result = list_places(processes, file, true);
    return result ? result : list_places(processes, file, false);
}

/* Adds a trigger_file for each of these modules that has some of the `wanted` triggers. */
static int plan_files(struct process_table *processes, struct loaded_module *const *modules,
                      size_t count, uint32_t wanted, struct error *error)
{
    struct object **objects = memory_new(count, sizeof(struct object *));
    struct trigger_plans plans = {0};
    struct trigger_search search = {
        .triggers = &processes->context->options.cuts.triggers,
        .wanted = wanted,
        .mallctl = watches_mallctl(&processes->context->options),
        .escapes = watches_escapes(&processes->context->options),
        .no_moves = !processes->context->kernel.features.has[FEATURE_MOVED_PROBES],
        .is_running = processes->context->start_ns,
        .debug_search = processes->context->options.debug_search,
    };

    for (size_t i = 0; i < count; i++) {
        objects[i] = modules[i]->object;
        modules[i]->asked_for_triggers = true;
    }

    int result = trigger_plan_process(objects, count, &search, &plans, error);
    array_each (plan, &plans.list) {
        size_t index = 0;

        while (index + 1 < count && objects[index] != plan->object)
            index++;

        int added = add_file(processes, modules[index], plan);
        if (added && !result) {
            error_set(error, added, "cannot keep the places of the triggers: %s", strerror(-added));
            result = error_remedy(error, added, "name fewer functions");
        }
    }
    array_free(&plans.list);
    free(objects);
    return result;
}

static int attach_file(struct traced_process *process, uint32_t index, struct error *error)
{
    const struct trigger_file *file = file_at(process, index);
    pid_t pid = process->target.pid;
    int result =
        process->triggers.ignores_mallctl ? 0 : links_add(process, LINKS_MALLCTL, &file->mallctl);

    process->state->has_triggers = true;
    if (!result)
        result = links_add(process, LINKS_TRIGGERS, &file->sites);
    return result ? links_explain_failure(result, file->module->object, pid, error) : 0;
}

static int adopt_file(struct traced_process *process, uint32_t index, struct error *error)
{
    *array_add(&process->triggers.files) = index;
    links_note_trigger_file(process, file_at(process, index)->module->object);
    return attach_file(process, index, error);
}

static void tell(int result, const struct error *error)
{
    if (result && result != -ESRCH)
        error_print(error);
}

/* A bit for each trigger whose LIBRARY is this file. */
static uint32_t triggers_naming(const struct triggers *triggers, const struct object *object)
{
    uint32_t named = 0;

    for (size_t i = 0; i < triggers->list.count; i++) {
        const struct trigger *trigger = &triggers->list.items[i];

        named |= (uint32_t)(trigger->file && trigger_names_file(trigger, object)) << i;
    }
    return named;
}

/* A probe can wait in a file that is not mapped yet, and then misses no call. */
static void add_awaited_files(struct process_table *processes, struct module_list *modules)
{
    array_each (trigger, &processes->context->options.cuts.triggers.list) {
        bool is_there = !trigger->file;

        array_each (module, &modules->list)
            is_there = is_there || trigger_names_file(trigger, (*module)->object);
        if (is_there)
            continue;

        struct loaded_module *module = strchr(trigger->file, '/')
                                           ? modules_for_path(&processes->modules, trigger->file)
                                           : NULL;
        if (module && module->object && trigger_names_file(trigger, module->object))
            *array_add(&modules->list) = module;
        else
            log_line("%s: waiting for %s to be loaded; its first calls can be missed unless its "
                     "path is given",
                     trigger->text, trigger->file);
        module_release(module);
    }
}

int trigger_probes_prepare(struct traced_process *process, const struct module_list *modules,
                           struct error *error)
{
    const struct cut_options *cuts = &process->context->options.cuts;
    size_t known = process->table->trigger_files->list.count;
    struct module_list files = *modules;

    if (!trigger_probes_are_wanted(&process->context->options))
        return 0;
    for (size_t i = 0; i < cuts->triggers.list.count; i++)
        process->context->kernel.control->triggers[i] = cuts->triggers.list.items[i].spec;
    process->state->paused = process->is_paused =
        cuts->start_event || triggers_have(&cuts->triggers, TRIGGER_START) ||
        (cuts->obey_mallctl && malloc_conf_has(&process->target, "prof_active:false"));
    process->awaits_start = cuts->late_start;

    array_unshare(&files.list);
    add_awaited_files(process->table, &files);
    int result = plan_files(process->table, files.list.items, files.list.count,
                            (uint32_t)((1ULL << cuts->triggers.list.count) - 1), error);
    array_free(&files.list);
    for (size_t i = known; !result && i < process->table->trigger_files->list.count; i++)
        result = adopt_file(process, (uint32_t)i, error);
    return result;
}

void trigger_probes_inherit(struct traced_process *child, const struct traced_process *parent)
{
    struct error error;

    array_each (index, &parent->triggers.files)
        tell(adopt_file(child, *index, &error), &error);
}

static bool has_probes_in(const struct traced_process *process, const struct loaded_module *module)
{
    array_each (index, &process->triggers.files) {
        if (file_at(process, *index)->module == module)
            return true;
    }
    return false;
}

static void follow_module(struct traced_process *process, struct loaded_module *module)
{
    struct error error;

    if (!module->asked_for_triggers) {
        uint32_t wanted = triggers_naming(&process->context->options.cuts.triggers, module->object);

        if (wanted || module->allocator != ALLOCATOR_NONE)
            tell(plan_files(process->table, &module, 1, wanted, &error), &error);
        module->asked_for_triggers = true;
    }
    for (uint32_t i = 0; i < process->table->trigger_files->list.count; i++) {
        const struct trigger_file *file = file_at(process, i);

        if (file->module != module || has_probes_in(process, module))
            continue;
        process->context->open.losses[LOSS_LATE_TRIGGER] += file->plans.list.items->triggers != 0;
        tell(adopt_file(process, i, &error), &error);
    }
}

void trigger_probes_follow_mappings(struct traced_process *process)
{
    if (!trigger_probes_are_wanted(&process->context->options))
        return;
    array_each (mapping, &process->target.layout.current) {
        if (mapping->module && mapping->module->object)
            follow_module(process, mapping->module);
    }
}

void trigger_probes_watch_mallctl(struct traced_process *process, bool watch)
{
    process->triggers.ignores_mallctl = !watch;
    links_remove(process, LINKS_MALLCTL);
    links_clear_obstacle(process, LINKS_MALLCTL);
    array_each (index, &process->triggers.files) {
        if (watch)
            links_add(process, LINKS_MALLCTL, &file_at(process, *index)->mallctl);
    }
}

void trigger_probes_detach(struct traced_process *process)
{
    struct trigger_files *files = process->table->trigger_files;

    files->had_obstacle |= links_had_obstacle(process, LINKS_TRIGGERS);
    if (process->state->events_begun > files->most_events)
        files->most_events = process->state->events_begun;
    links_remove(process, LINKS_TRIGGERS);
    links_remove(process, LINKS_MALLCTL);
}

/* The old links go first, since a call that was seen twice would be two events. */
void trigger_probes_move(struct traced_process *process)
{
    struct error error;
    uint32_t placed = 0;

    array_each (index, &process->triggers.files)
        placed |= file_at(process, *index)->plans.list.items->triggers;
    process->context->open.losses[LOSS_LATE_TRIGGER] += placed != 0;
    trigger_probes_detach(process);
    array_each (index, &process->triggers.files)
        tell(attach_file(process, *index, &error), &error);
}

void trigger_probes_restore(struct traced_process *process)
{
    if (links_obstacle(process, LINKS_MALLCTL)) {
        trigger_probes_watch_mallctl(process, !process->triggers.ignores_mallctl);
        links_check(process, LINKS_MALLCTL);
    }
    if (!links_obstacle(process, LINKS_TRIGGERS))
        return;
    links_clear_obstacle(process, LINKS_TRIGGERS);
    array_each (index, &process->triggers.files)
        links_add(process, LINKS_TRIGGERS, &file_at(process, *index)->sites);
    links_check(process, LINKS_TRIGGERS);
}

char *trigger_probes_name_mib(const struct traced_process *process, const struct mark_event *event)
{
    const struct mib_names *names = NULL;
    uint64_t mib[MAX_MIB];

    array_each (index, &process->triggers.files)
        names = names ? names : file_at(process, *index)->plans.list.items->names;
    memcpy(mib, event->words, sizeof(mib));
    return mib_name(names, mib, event->mib_length);
}

void trigger_probes_tell_left_behind(const struct traced_process *process)
{
    const struct triggers *triggers = &process->context->options.cuts.triggers;
    uint32_t mapped = 0;

    /* Children run other programs as a matter of course. */
    if (process->context->options.follow)
        return;
    array_each (file, &process->table->trigger_files->list) {
        array_each (mapping, &process->target.layout.current)
            mapped |= mapping->module == file->module ? file->plans.list.items->triggers : 0;
    }
    for (size_t i = 0; i < triggers->list.count; i++) {
        if (!(mapped >> i & 1) && !triggers->list.items[i].file)
            log_line("process %d now runs %s, where %s is not traced; write LIBRARY:SYM for a "
                     "program that comes later",
                     process->target.pid, program_of(process)->name.name,
                     triggers->list.items[i].text);
    }
}

void trigger_probes_tell_unused(const struct process_table *processes)
{
    const struct cut_options *cuts = &processes->context->options.cuts;
    const struct trigger_files *files = processes->trigger_files;
    uint32_t placed = 0;

    array_each (file, &files->list)
        placed |= file->plans.list.items->triggers;
    for (size_t i = 0; i < cuts->triggers.list.count; i++) {
        const struct trigger *trigger = &cuts->triggers.list.items[i];

        if (processes->context->kernel.control->has_acted[i])
            continue;
        if (!(placed >> i & 1))
            log_line("%s had no effect: it was in no file that was loaded", trigger->text);
        else if (files->had_obstacle)
            log_line("%s had no effect, but its probes were out for some or all of the time",
                     trigger->text);
        else
            log_line("%s had no effect: no call %s, or its callers have it inlined", trigger->text,
                     trigger->spec.match.type == PATH_NONE ? "came" : "matched");
    }
    if (files->most_events && files->most_events < cuts->start_event)
        log_line("recording never started: there were only %" PRIu64 " events", files->most_events);
}

void trigger_files_open(struct process_table *processes)
{
    processes->trigger_files = memory_new(1, sizeof(struct trigger_files));
    processes->trigger_files->sites = TABLE_OF(uint32_t);
}

void trigger_files_close(struct process_table *processes)
{
    array_each (file, &processes->trigger_files->list) {
        array_free(&file->sites.list);
        array_free(&file->mallctl.list);
        trigger_plans_free(&file->plans);
        module_release(file->module);
    }
    array_free(&processes->trigger_files->list);
    table_free(&processes->trigger_files->sites);
    free(processes->trigger_files);
}
