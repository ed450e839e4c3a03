#include "trace/events/stacks.h"

#include "binary/arch/decoder.h"
#include "process/memory.h"
#include "trace/estimate/page_samples.h"
#include "trace/events/java_frames.h"
#include "trace/events/python_frames.h"
#include "trace/kernel/maps.h"
#include "trace/processes/mappings.h"
#include "trace/processes/runtimes.h"
#include "trace/unwind/finish.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* An id with no live blocks is withdrawn from the kernel after this many idle drains, and
 * forgotten two drains later, when no program can still be using it. */
#define IDLE_DRAINS 4
#define IDLE_DRAINS_WHEN_FULL 1
#define GRACE_DRAINS 2
#define RETIREMENT_DRAINS 4

struct stacks {
    struct trace_context *context;
    struct process_table *processes;
    struct scope_ids *scopes;
    struct loaded_module *kernel_module;
    struct places places;
    struct python_frames python;
    struct table known;  /* struct known_stack by the kernel's id */
    struct table copies; /* struct stack_copy by provisional id */
    uint32_t last_id;
    size_t new_since_drain;
    struct stack_event unfinished;
    struct stack_event arranged;
};

struct stacks *stacks_new(struct process_table *processes, struct scope_ids *scopes)
{
    struct stacks *stacks = memory_new(1, sizeof(*stacks));

    stacks->context = processes->context;
    stacks->processes = processes;
    stacks->scopes = scopes;
    stacks->kernel_module = modules_for_kernel(&processes->modules);
    stacks->places = places_new(stacks->context);
    stacks->python = python_frames_new(stacks->context);
    stacks->known = TABLE_OF(struct known_stack);
    stacks->copies = TABLE_OF(struct stack_copy);
    return stacks;
}

static void copy_free(struct stack_copy *copy)
{
    array_each (page, &copy->pages)
        free(*page);
    array_free(&copy->pages);
}

void stacks_free(struct stacks *stacks)
{
    table_each (slot, &stacks->copies)
        copy_free(table_value(&stacks->copies, slot));
    table_free(&stacks->copies);
    table_free(&stacks->known);
    python_frames_free(&stacks->python);
    places_free(&stacks->places);
    free(stacks);
}

void stacks_take_page(struct stacks *stacks, const struct stack_page_event *page)
{
    struct stack_copy *copy = table_put(&stacks->copies, page->id);

    *array_add(&copy->pages) = memory_copy(page, sizeof(*page));
}

void stacks_take_code(struct stacks *stacks, const struct code_event *event)
{
    const struct traced_program *program = program_by_id(stacks->processes, event->header.process);

    if (program)
        python_frames_take(&stacks->python, program, event);
}

static struct frame frame_at(struct stacks *stacks, struct exec_mapping *mapping, uint32_t program,
                             uint64_t address)
{
    struct loaded_module *module = mapping ? mapping->module : NULL;
    enum frame_kind kind = IS_KERNEL_ADDRESS(address) ? FRAME_KERNEL : FRAME_NATIVE;

    if (kind == FRAME_KERNEL)
        module = stacks->kernel_module;
    if (!module)
        return (struct frame){.address = address, .kind = FRAME_JIT};
    if (!module->announced) {
        module->announced = true;
        *array_add(&stacks->context->open.new_modules) =
            (struct module_definition){module->id, text_copy(module->path),
                                       module->object ? object_hold(module->object) : NULL};
    }
    if (!mapping)
        return (struct frame){address, module->id, kind};
    if (mapping->announced_for != program) {
        mapping->announced_for = program;
        *array_add(&stacks->context->open.new_mappings) = (struct mapping_definition){
            program, module->id, mapping->start, mapping->end, mapping->offset, mapping->bias};
    }
    return (struct frame){address - mapping->bias, module->id, kind};
}

/* Takes over the definition's frames. */
static struct known_stack *define(struct stacks *stacks, uint64_t id, struct stack_definition stack)
{
    uint64_t facts[] = {stack.process, (uint64_t)stack.thread, stack.scope, stack.ending};
    uint64_t content = hash_bytes(facts, sizeof(facts), 0);

    for (uint32_t i = 0; i < stack.depth; i++) {
        uint64_t frame[] = {stack.frames[i].address, stack.frames[i].module};

        content = hash_bytes(frame, sizeof(frame), content);
    }

    struct traced_program *program = program_by_id(stacks->processes, stack.process);
    bool is_sample = stack.thread && !stacks->context->options.sampling.heap_by_thread;
    uint32_t *number =
        table_put(is_sample ? &program->stacks.samples : &program->stacks.heap, content);
    if (*number) {
        free(stack.frames);
    } else {
        stack.id = *number = ++stacks->last_id;
        *array_add(&stacks->context->open.new_stacks) = stack;
    }

    struct known_stack *known = table_put(&stacks->known, id);
    *known = (struct known_stack){.stack = *number,
                                  .program = stack.process,
                                  .last_drain = stacks->context->drains,
                                  .in_scope = stack.scope};
    stacks->new_since_drain++;
    return known;
}

static void walk_on(struct stacks *stacks, struct traced_process *process, bool layout_is_final,
                    struct stack_copy *copy, struct stack_event *stack)
{
    runtimes_catch_up(process);

    const struct traced_program *program = program_by_id(stacks->processes, stack->header.process);
    struct live_jvm *jvm = program ? program->runtimes.jvm : NULL;
    copy->jvm = jvm ? &jvm->hotspot.layout : NULL;
    copy->jvm_memory = jvm ? live_jvm_memory(jvm) : NULL;
    unwind_finish(stacks->processes->unwind_tables, &process->target.layout, layout_is_final, copy,
                  stack);
}

static const struct stack_event *finish(struct stacks *stacks, struct traced_process *process,
                                        const struct stack_event *event, size_t size)
{
    struct stack_event *stack = memcpy(&stacks->unfinished, event, size);
    struct stack_copy *copy = table_put(&stacks->copies, event->id);
    struct memory_reader sleeper;

    if (event->flags & STACK_OF_SLEEPER) {
        sleeper = memory_reader_open((pid_t)event->thread);
        copy->sleeper = &sleeper;
        python_frames_of_sleeper(&stacks->python,
                                 program_by_id(stacks->processes, event->header.process), stack);
    }
    walk_on(stacks, process, false, copy, stack);
    if (stack->walk.ending == WALK_UNFINISHED) {
        if (process->target.read_ns < event->header.time)
            mappings_reread(process);
        walk_on(stacks, process, true, copy, stack);
    }
    if (!copy->pages.count && !copy->sleeper && stack->walk.ending == STACK_UNREADABLE)
        stack->walk.ending = STACK_LOST;
    if (copy->sleeper)
        memory_reader_close(&sleeper);
    copy_free(copy);
    table_remove(&stacks->copies, event->id);
    return stack;
}

#define DEEPEST_LIBRARY_CALL 16

struct leaf {
    uint32_t library_depth; /* how many frames are the allocator's or the C library's */
    bool in_allocator;
};

/* Where those are linked into the program, only the allocator's entry points can be told from the
 * rest. */
static struct leaf survey_leaf(const struct traced_process *process,
                               const struct stack_event *event)
{
    struct leaf leaf = {0};

    for (uint32_t i = 0; i < event->walk.depth && i < DEEPEST_LIBRARY_CALL; i++) {
        uint64_t address = event->walk.frames[i];
        const struct exec_mapping *mapping =
            layout_find(&process->target.layout, address, event->header.time);
        const struct loaded_module *module = mapping ? mapping->module : NULL;

        if (!module)
            continue;
        if (leaf.library_depth == i && module_is_c_library(module))
            leaf.library_depth++;
        array_each (plan, &process->plans.heap.list) {
            bool inside = leaf.library_depth == i && strstr(module->path, ".so");

            if (plan->object != module->object)
                continue;
            array_each (function, &plan->functions)
                inside |=
                    address - mapping->bias - function->start < function->end - function->start;
            if (inside)
                leaf = (struct leaf){i + 1, true};
        }
    }
    return leaf;
}

static void define_thread(struct stacks *stacks, struct traced_program *program,
                          const struct stack_event *event)
{
    uint64_t name = hash_bytes(event->thread_name, sizeof(event->thread_name), 0);
    uint64_t *defined = table_put(&program->stacks.threads, event->thread);

    if (*defined == name)
        return;
    *defined = name;

    struct thread_definition *thread = array_add(&stacks->context->open.new_threads);
    thread->process = program->id;
    thread->thread = (int32_t)event->thread;
    memcpy(thread->name, event->thread_name, sizeof(event->thread_name));
}

/* Code that was made at run time is walked by the frame pointer. If it keeps none, that register is
 * still an outer function's, and the walk lands in that function's caller. The call there then
 * leads to a place in a file. */
static bool has_skipped_to(const struct exec_mapping *caller, uint64_t address)
{
    uint8_t code[DIRECT_CALL_BYTES];

    return caller && caller->module && caller->module->object &&
           object_read_code(caller->module->object, address + 1 - sizeof(code) - caller->bias, code,
                            sizeof(code)) == sizeof(code) &&
           object_has_code_at(caller->module->object,
                              direct_call_target(code, address + 1 - caller->bias));
}

static void add_frames(struct stacks *stacks, const struct traced_program *program,
                       const struct stack_event *event, uint32_t first, struct frame_list *out)
{
    struct java_stack java = java_stack_begin(program->runtimes.jvm);
    bool follows_jit = false;

    for (uint32_t i = first; i < event->walk.depth; i++) {
        uint64_t word = event->walk.frames[i];
        struct exec_mapping *mapping =
            layout_find(&program->process->target.layout, word, event->header.time);
        bool is_jit = mapping && !mapping->module;

        if (TAG_OF(word) == TAG_SKIPPED ||
            (follows_jit && !is_jit && (java.may_skip || has_skipped_to(mapping, word))))
            places_add_gap(&stacks->places, out);
        if (TAG_OF(word) == TAG_PYTHON)
            python_frames_add(&stacks->python, word, &stacks->places, out);
        else if (word_is_of_java(word))
            java_stack_add(&java, word, &stacks->places, out);
        else if (TAG_OF(word) != TAG_SKIPPED)
            *array_add(&out->list) = frame_at(stacks, mapping, program->id, word);
        follows_jit = is_jit;
    }
    /* A register that happens to be 0 looks like the end of the chain. */
    if (follows_jit && java.may_skip && event->walk.ending == STACK_WHOLE)
        places_add_gap(&stacks->places, out);
    java_stack_end(&java);
}

void stacks_take(struct stacks *stacks, struct traced_process *process,
                 const struct stack_event *event, size_t size)
{
    if (event->walk.ending == WALK_UNFINISHED)
        event = finish(stacks, process, event, size);
    else if (stacks_use(stacks, event->id))
        return;

    struct traced_program *program = program_by_id(stacks->processes, event->header.process);
    if (!program)
        return;
    if (event->flags & STACK_BY_THREAD)
        define_thread(stacks, program, event);

    event = python_frames_arrange(event, &stacks->arranged);

    bool surveyed = event->flags & STACK_IN_LIBRARY || stacks->context->options.sampling.mappings;
    struct leaf leaf = surveyed ? survey_leaf(process, event) : (struct leaf){0};
    uint32_t skipped = event->flags & STACK_IN_LIBRARY && leaf.library_depth < event->walk.depth
                           ? leaf.library_depth
                           : 0;
    struct frame_list frames = {0};
    add_frames(stacks, program, event, skipped, &frames);

    struct stack_definition stack = {
        .process = program->id,
        .thread = event->flags & STACK_BY_THREAD ? (int32_t)event->thread : 0,
        .scope = scope_ids_use(stacks->scopes, (uint32_t)event->scope),
        .ending = event->walk.ending,
        .depth = (uint32_t)MIN(frames.list.count, MAX_FRAMES),
    };
    stack.frames = memory_resize(frames.list.items, stack.depth + 1, sizeof(struct frame));
    if (frames.list.count > MAX_FRAMES)
        stack.ending = STACK_TOO_DEEP;
    else if (frames.has_gap && stack.ending == STACK_WHOLE)
        stack.ending = STACK_SKIPS;
    define(stacks, event->id, stack)->in_allocator = leaf.in_allocator;
}

struct known_stack *stacks_use(struct stacks *stacks, uint64_t id)
{
    struct known_stack *known = table_find(&stacks->known, id);

    if (known) {
        known->last_drain = stacks->context->drains;
        known->withdrawn = false;
    } else if (id < FIRST_STACK_ID && program_by_id(stacks->processes, (uint32_t)id)) {
        known = define(stacks, id,
                       (struct stack_definition){.process = (uint32_t)id, .ending = STACK_LOST});
    }
    return known;
}

struct known_stack *stacks_find(const struct stacks *stacks, uint64_t id)
{
    return table_find(&stacks->known, id);
}

void stacks_clear_live_blocks(struct stacks *stacks)
{
    table_each (slot, &stacks->known)
        ((struct known_stack *)table_value(&stacks->known, slot))->live_blocks = 0;
}

size_t stacks_new_since_drain(const struct stacks *stacks)
{
    return stacks->new_since_drain;
}

static bool keep_stack(uint64_t id, void *value, void *context)
{
    const struct stacks *stacks = context;
    struct known_stack *known = value;
    uint32_t idle = stacks->context->drains - known->last_drain;
    bool full = stacks->known.count > stacks->context->kernel.sent_sets;

    if (known->withdrawn)
        return idle < GRACE_DRAINS;
    /* A long call names its stacks again when it ends. */
    if (((known->live_blocks > 0 || (known->in_scope && !full)) &&
         program_by_id(stacks->processes, known->program)) ||
        idle < (full ? IDLE_DRAINS_WHEN_FULL : IDLE_DRAINS))
        return true;

    kernel_withdraw_sent(&stacks->context->kernel, id);
    known->withdrawn = true;
    known->last_drain = stacks->context->drains;
    return true;
}

/* The pages of a stack whose last event found no room in the ring. */
static bool keep_copy(uint64_t id, void *value, void *context)
{
    const struct stacks *stacks = context;
    struct stack_copy *copy = value;

    (void)id;
    if (copy->pages.items[0]->header.time + 10 * NS_PER_S > stacks->context->last_cut_ns)
        return true;
    copy_free(copy);
    return false;
}

struct retirement {
    struct stacks *stacks;
    struct table in_use; /* the recording's ids */
};

static bool keep_definition(uint64_t content, void *id, void *context)
{
    struct retirement *retirement = context;

    (void)content;
    if (table_find(&retirement->in_use, *(uint32_t *)id))
        return true;
    *array_add(&retirement->stacks->context->open.retired_stacks) = *(uint32_t *)id;
    return false;
}

/* A stack that comes again is defined again, which only a recording that forgets can afford. */
static void retire_idle_stacks(struct stacks *stacks)
{
    struct retirement retirement = {stacks, TABLE_OF(bool)};
    const struct table *known = &stacks->known;

    table_each (slot, known)
        table_put(&retirement.in_use,
                  ((const struct known_stack *)table_value(known, slot))->stack);
    table_each (slot, &stacks->processes->programs) {
        struct traced_program *program = table_value(&stacks->processes->programs, slot);

        if (program->pages)
            page_samples_list_stacks(program->pages, &retirement.in_use);
        table_filter(&program->stacks.samples, keep_definition, &retirement);
        /* What became of survivors is kept by their stacks' ids, and a scan holds ids too. */
        if (!program->survivors && !program->watch && !program->is_being_scanned)
            table_filter(&program->stacks.heap, keep_definition, &retirement);
    }
    table_free(&retirement.in_use);
}

void stacks_forget_idle(struct stacks *stacks)
{
    if (stacks->context->options.forgets && stacks->context->drains % RETIREMENT_DRAINS == 0)
        retire_idle_stacks(stacks);
    table_filter(&stacks->known, keep_stack, stacks);
    table_filter(&stacks->copies, keep_copy, stacks);
    python_frames_forget_idle(&stacks->python);
    stacks->new_since_drain = 0;
}
