#include "runtime/managed.h"

#include "binary/elf/symbols.h"

#define AS_WORDS(id, ...) [id] = {__VA_ARGS__},
const struct runtime_words runtime_words[RUNTIME_COUNT] = {MANAGED_RUNTIMES(AS_WORDS)};

static enum runtime runtime_in(const struct object *object)
{
    if (object_is_go(object))
        return RUNTIME_GO;
    for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        if (runtime_words[runtime].symbol && symbols_mention(object, runtime_words[runtime].symbol))
            return runtime;
    return RUNTIME_NONE;
}

enum runtime managed_runtime_in(struct loaded_module *module)
{
    if (module->runtime == RUNTIME_UNASKED)
        module->runtime = module->object ? runtime_in(module->object) : RUNTIME_NONE;
    return module->runtime;
}

struct runtime_survey managed_survey(const struct layout *layout,
                                     bool (*read)(enum runtime runtime,
                                                  const struct exec_mapping *mapping,
                                                  void *context),
                                     void *context)
{
    struct runtime_survey survey = {0};

    array_each (mapping, &layout->current) {
        enum runtime runtime = mapping->module ? managed_runtime_in(mapping->module) : RUNTIME_NONE;

        survey.is_there[runtime] = true;
        if (runtime != RUNTIME_NONE && !survey.is_read[runtime])
            survey.is_read[runtime] = read(runtime, mapping, context);
    }
    return survey;
}
