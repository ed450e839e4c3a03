/* Puts the probes of triggers and mallctl in place. */
#include "trace/capture/state.h"

#include "allocator/jemalloc/malloc_conf.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Without heap probes there is no budget to hold a program that polls it all the time. */
static bool watches_mallctl(const struct capture_options *options)
{
    return (options->heap != HEAP_OFF || options->cuts.obey_mallctl) &&
           !options->sampling.whole_machine;
}

bool triggers_are_wanted(const struct capture_options *options)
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
           (options->heap == HEAP_EXACT || options->heap == HEAP_SAMPLED);
}

void triggers_settle(const struct cut_options *cuts, struct settings *settings)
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
static int publish_site(struct capture *capture, const struct trigger_site *site)
{
    uint64_t hash = hash_bytes(site, sizeof(*site), 0);
    const uint32_t *known = table_find(&capture->trigger_sites, hash);
    uint32_t number = known ? *known : (uint32_t)capture->trigger_sites.count;

    if (!known && bpf_map_update_elem(capture->kernel.maps[MAP_TRIGGER_SITES], &number, site, 0))
        return -errno;
    *(uint32_t *)table_put(&capture->trigger_sites, hash) = number;
    return (int)number;
}

static int list_places(struct capture *capture, struct trigger_file *file, bool returns)
{
    array_each (place, &file->plans.list.items->places) {
        if (returns != !!(place->site.flags & (SITE_RETURNS | SITE_MALLCTL_RETURNS)))
            continue;

        int number = publish_site(capture, &place->site);
        bool is_asked_for = place->site.triggers || place->site.flags & ENDING_SITES;
        if (number < 0)
            return number;
        site_list_add(is_asked_for ? &file->sites : &file->mallctl, place->offset, place->semaphore,
                      (uint64_t)number);
    }
    return 0;
}

/* Takes over the plan. */
static int add_file(struct capture *capture, struct loaded_module *module,
                    const struct trigger_plan *plan)
{
    struct trigger_file *file = array_add(&capture->trigger_files);

    module->users++;
    file->module = module;
    *array_add(&file->plans.list) = *plan;
    file->sites.object = file->mallctl.object = plan->object;
    /* The returns come first, so that no call is seen to begin and not to end. */
    int result = list_places(capture, file, true);
    return result ? result : list_places(capture, file, false);
}

/* Adds a trigger_file for each of these modules that has some of the `wanted` triggers. */
static int plan_files(struct capture *capture, struct loaded_module *const *modules, size_t count,
                      uint32_t wanted, struct error *error)
{
    struct object **objects = memory_new(count, sizeof(struct object *));
    struct trigger_plans plans = {0};
    struct trigger_search search = {
        .triggers = &capture->options.cuts.triggers,
        .wanted = wanted,
        .mallctl = watches_mallctl(&capture->options),
        .escapes = watches_escapes(&capture->options),
        .no_moves = !capture->kernel.features.has[FEATURE_MOVED_PROBES],
        .is_running = capture->start_ns,
        .debug_search = capture->options.debug_search,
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

        int added = add_file(capture, modules[index], plan);
        if (added && !result) {
            error_set(error, added, "cannot keep the places of the triggers: %s", strerror(-added));
            result = error_remedy(error, added, "name fewer functions");
        }
    }
    array_free(&plans.list);
    free(objects);
    return result;
}

static int attach_mallctl(struct capture *capture, struct process *process,
                          const struct trigger_file *file)
{
    return links_add(capture, process, LINKS_MALLCTL, &file->mallctl);
}

static int attach_file(struct capture *capture, struct process *process, uint32_t index,
                       struct error *error)
{
    const struct trigger_file *file = &capture->trigger_files.items[index];
    const struct process_code *target = &process->target;
    int result = process->pace.mallctl_back_ns ? 0 : attach_mallctl(capture, process, file);

    process->state->has_triggers = true;
    if (!result)
        result = links_add(capture, process, LINKS_TRIGGERS, &file->sites);
    return result ? probes_explain_failure(result, file->module->object, target->pid, error) : 0;
}

static int adopt_file(struct capture *capture, struct process *process, uint32_t index,
                      struct error *error)
{
    *array_add(&process->trigger_files) = index;
    return attach_file(capture, process, index, error);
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
static void add_awaited_files(struct capture *capture, struct module_list *modules)
{
    array_each (trigger, &capture->options.cuts.triggers.list) {
        bool is_there = !trigger->file;

        array_each (module, &modules->list)
            is_there = is_there || trigger_names_file(trigger, (*module)->object);
        if (is_there)
            continue;

        struct loaded_module *module =
            strchr(trigger->file, '/') ? modules_for_path(&capture->modules, trigger->file) : NULL;
        if (module && module->object && trigger_names_file(trigger, module->object))
            *array_add(&modules->list) = module;
        else
            notice("%s: waiting for %s to be loaded; its first calls can be missed unless its "
                   "path is given",
                   trigger->text, trigger->file);
        module_release(module);
    }
}

int triggers_prepare(struct capture *capture, struct process *process,
                     const struct module_list *modules, struct error *error)
{
    const struct cut_options *cuts = &capture->options.cuts;
    size_t known = capture->trigger_files.count;
    struct module_list files = *modules;

    if (!triggers_are_wanted(&capture->options))
        return 0;
    for (size_t i = 0; i < cuts->triggers.list.count; i++)
        capture->kernel.control->triggers[i] = cuts->triggers.list.items[i].spec;
    process->state->paused = process->is_paused =
        cuts->start_event || triggers_have(&cuts->triggers, TRIGGER_START) ||
        (cuts->obey_mallctl && malloc_conf_has(&process->target, "prof_active:false"));
    process->awaits_start = cuts->late_start;

    array_unshare(&files.list);
    add_awaited_files(capture, &files);
    int result = plan_files(capture, files.list.items, files.list.count,
                            (uint32_t)((1ULL << cuts->triggers.list.count) - 1), error);
    array_free(&files.list);
    for (size_t i = known; !result && i < capture->trigger_files.count; i++)
        result = adopt_file(capture, process, (uint32_t)i, error);
    return result;
}

void triggers_inherit(struct capture *capture, struct process *child, const struct process *parent)
{
    struct error error;

    array_each (index, &parent->trigger_files)
        tell(adopt_file(capture, child, *index, &error), &error);
}

static bool has_probes_in(const struct capture *capture, const struct process *process,
                          const struct loaded_module *module)
{
    array_each (index, &process->trigger_files) {
        if (capture->trigger_files.items[*index].module == module)
            return true;
    }
    return false;
}

static void follow_module(struct capture *capture, struct process *process,
                          struct loaded_module *module)
{
    struct error error;

    if (!module->asked_for_triggers) {
        uint32_t wanted = triggers_naming(&capture->options.cuts.triggers, module->object);

        if (wanted || module->allocator != ALLOCATOR_NONE)
            tell(plan_files(capture, &module, 1, wanted, &error), &error);
        module->asked_for_triggers = true;
    }
    for (uint32_t i = 0; i < capture->trigger_files.count; i++) {
        const struct trigger_file *file = &capture->trigger_files.items[i];

        if (file->module != module || has_probes_in(capture, process, module))
            continue;
        capture->open.losses[LOSS_LATE_TRIGGER] += file->plans.list.items->triggers != 0;
        tell(adopt_file(capture, process, i, &error), &error);
    }
}

void triggers_follow_mappings(struct capture *capture, struct process *process)
{
    if (!triggers_are_wanted(&capture->options))
        return;
    array_each (mapping, &process->target.layout.current) {
        if (mapping->module && mapping->module->object)
            follow_module(capture, process, mapping->module);
    }
}

void triggers_watch_mallctl(struct capture *capture, struct process *process, bool watch)
{
    links_remove(capture, process, LINKS_MALLCTL);
    process->links[LINKS_MALLCTL].obstacle = OBSTACLE_NONE;
    array_each (index, &process->trigger_files) {
        if (watch)
            attach_mallctl(capture, process, &capture->trigger_files.items[*index]);
    }
}

void triggers_detach(struct capture *capture, struct process *process)
{
    if (process->state->events_begun > capture->most_events)
        capture->most_events = process->state->events_begun;
    links_remove(capture, process, LINKS_TRIGGERS);
    links_remove(capture, process, LINKS_MALLCTL);
}

/* The old links go first, since a call that was seen twice would be two events. */
void triggers_move(struct capture *capture, struct process *process)
{
    struct error error;
    uint32_t placed = 0;

    array_each (index, &process->trigger_files)
        placed |= capture->trigger_files.items[*index].plans.list.items->triggers;
    capture->open.losses[LOSS_LATE_TRIGGER] += placed != 0;
    triggers_detach(capture, process);
    array_each (index, &process->trigger_files)
        tell(attach_file(capture, process, *index, &error), &error);
}

void triggers_restore(struct capture *capture, struct process *process)
{
    if (process->links[LINKS_MALLCTL].obstacle) {
        triggers_watch_mallctl(capture, process, !process->pace.mallctl_back_ns);
        links_check(capture, process, LINKS_MALLCTL);
    }
    if (!process->links[LINKS_TRIGGERS].obstacle)
        return;
    process->links[LINKS_TRIGGERS].obstacle = OBSTACLE_NONE;
    array_each (index, &process->trigger_files)
        links_add(capture, process, LINKS_TRIGGERS, &capture->trigger_files.items[*index].sites);
    links_check(capture, process, LINKS_TRIGGERS);
}

char *triggers_name_mib(const struct capture *capture, const struct process *process,
                        const struct mark_event *event)
{
    const struct mib_names *names = NULL;
    uint64_t mib[MAX_MIB];

    array_each (index, &process->trigger_files)
        names = names ? names : capture->trigger_files.items[*index].plans.list.items->names;
    memcpy(mib, event->words, sizeof(mib));
    return mib_name(names, mib, event->mib_length);
}

void triggers_tell_left_behind(const struct capture *capture, const struct process *process)
{
    const struct triggers *triggers = &capture->options.cuts.triggers;
    uint32_t mapped = 0;

    /* Children run other programs as a matter of course. */
    if (capture->options.follow)
        return;
    array_each (file, &capture->trigger_files) {
        array_each (mapping, &process->target.layout.current)
            mapped |= mapping->module == file->module ? file->plans.list.items->triggers : 0;
    }
    for (size_t i = 0; i < triggers->list.count; i++) {
        if (!(mapped >> i & 1) && !triggers->list.items[i].file)
            notice("process %d now runs %s, where %s is not traced; write LIBRARY:SYM for a "
                   "program that comes later",
                   process->target.pid, image_find(capture, process->image)->name,
                   triggers->list.items[i].text);
    }
}

void triggers_tell_unused(const struct capture *capture)
{
    const struct cut_options *cuts = &capture->options.cuts;
    uint32_t placed = 0;

    array_each (file, &capture->trigger_files)
        placed |= file->plans.list.items->triggers;
    for (size_t i = 0; i < cuts->triggers.list.count; i++) {
        const struct trigger *trigger = &cuts->triggers.list.items[i];

        if (capture->kernel.control->has_acted[i])
            continue;
        if (!(placed >> i & 1))
            notice("%s had no effect: it was in no file that was loaded", trigger->text);
        else if (capture->has_missed_triggers)
            notice("%s had no effect, but its probes were out for some or all of the time",
                   trigger->text);
        else
            notice("%s had no effect: no call %s, or its callers have it inlined", trigger->text,
                   trigger->spec.match.type == PATH_NONE ? "came" : "matched");
    }
    if (capture->most_events && capture->most_events < cuts->start_event)
        notice("recording never started: there were only %" PRIu64 " events", capture->most_events);
}

void triggers_close(struct capture *capture)
{
    array_each (file, &capture->trigger_files) {
        array_free(&file->sites.list);
        array_free(&file->mallctl.list);
        trigger_plans_free(&file->plans);
        module_release(file->module);
    }
    array_free(&capture->trigger_files);
    table_free(&capture->trigger_sites);
}
