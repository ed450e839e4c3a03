#include "trace/processes/runtimes.h"

#include "runtime/managed.h"
#include "trace/processes/programs.h"

#include <bpf/bpf.h>

#define JVM_IS_FORBIDDEN \
    "stacks lack this JVM's methods, since memtrace may not read its memory; run it with sudo"

static enum runtime runtime_at(const struct exec_mapping *mapping)
{
    return mapping->module ? managed_runtime_in(mapping->module) : RUNTIME_NONE;
}

static uint64_t files_key(const struct layout *layout)
{
    uint64_t key = 0;

    array_each (mapping, &layout->current)
        if (runtime_at(mapping) != RUNTIME_NONE)
            key = hash_bytes(&mapping->bias, sizeof(mapping->bias), key + mapping->module->id);
    return key;
}

static bool take_python(struct program_runtimes *runtimes, const struct exec_mapping *mapping)
{
    struct object *earlier = (struct object *)runtimes->python.file.object;

    if (!python_recognise((struct loaded_file){mapping->module->object, mapping->bias},
                          &runtimes->python))
        return false;
    object_hold(mapping->module->object);
    object_release(earlier);
    return true;
}

static bool take_jvm(struct traced_program *program, const struct exec_mapping *mapping)
{
    struct live_jvm **jvm = &program->runtimes.jvm;

    if (!*jvm)
        *jvm = live_jvm_new(program->process->target.thread,
                            (struct loaded_file){mapping->module->object, mapping->bias});
    if (*jvm)
        live_jvm_advance(*jvm, &program->process->target);
    return *jvm && (*jvm)->hotspot.stage != HOTSPOT_UNKNOWN;
}

static bool take_runtime(enum runtime runtime, const struct exec_mapping *mapping, void *context)
{
    struct traced_program *program = context;

    if (runtime == RUNTIME_JAVA)
        return take_jvm(program, mapping);
    return runtime == RUNTIME_PYTHON && take_python(&program->runtimes, mapping);
}

static void publish(const struct traced_program *program)
{
    struct traced_process *process = program->process;
    struct runtime_layout layout = {.python = program->runtimes.python.layout};

    if (program->runtimes.jvm)
        layout.hotspot = program->runtimes.jvm->hotspot.layout;
    if ((layout.python.evaluations || program->runtimes.jvm) &&
        !bpf_map_update_elem(process->context->kernel.maps[MAP_RUNTIMES], &program->id, &layout,
                             BPF_ANY))
        __atomic_store_n(&process->state->runtimes, program->id, __ATOMIC_RELEASE);
}

void runtimes_follow_mappings(struct traced_process *process)
{
    struct traced_program *program = program_of(process);
    uint64_t key = files_key(&process->target.layout);
    const char *missing = NULL;

    /* The mappings may be those of an exec that we have yet to hear of. */
    if (!program || process->state->id != program->id || !key)
        return;

    struct program_runtimes *runtimes = &program->runtimes;
    bool has_advanced = runtimes->jvm && live_jvm_advance(runtimes->jvm, &process->target);
    if (key == runtimes->files_key && !has_advanced)
        return;
    program->runtimes.files_key = key;

    struct runtime_survey survey = managed_survey(&process->target.layout, take_runtime, program);
    if (runtimes->jvm && hotspot_is_awaited(&runtimes->jvm->hotspot) &&
        memory_is_forbidden(process->target.thread))
        missing = JVM_IS_FORBIDDEN;
    publish(program);
    for (enum runtime runtime = 0; runtime < RUNTIME_COUNT && !missing; runtime++)
        if (survey.is_there[runtime] && !survey.is_read[runtime])
            missing = runtime_words[runtime].missing_frames;
    if (missing != program->runtimes.missing_frames) {
        program->runtimes.missing_frames = missing;
        program_define(program);
    }
}

void runtimes_catch_up(struct traced_process *process)
{
    const struct traced_program *program = program_of(process);
    const struct live_jvm *jvm = program ? program->runtimes.jvm : NULL;

    if (jvm ? hotspot_is_awaited(&jvm->hotspot) : process->target.layout.changed)
        runtimes_follow_mappings(process);
}

void runtimes_free(const struct trace_context *context, struct traced_program *program)
{
    if (program->runtimes.files_key)
        bpf_map_delete_elem(context->kernel.maps[MAP_RUNTIMES], &program->id);
    object_release((struct object *)program->runtimes.python.file.object);
    live_jvm_free(program->runtimes.jvm);
}
