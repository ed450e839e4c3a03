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
