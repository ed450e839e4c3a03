#include "model/heap_mode.h"

#include <errno.h>
#include <string.h>

static const struct {
    const char *name;
    enum heap_trait traits;
} heap_modes[HEAP_MODE_COUNT] = {
    [HEAP_OFF] = {"off", 0},
    [HEAP_EXACT] = {"exact", MODE_TRACES_HEAP | MODE_COUNTS_CALLS | MODE_PROBES_STAY},
    [HEAP_SAMPLED] = {"sampled",
                      MODE_TRACES_HEAP | MODE_SAMPLES_BYTES | MODE_PROBES_STAY | MODE_ESTIMATES},
    [HEAP_WINDOWED] = {"windowed",
                       MODE_TRACES_HEAP | MODE_USES_WINDOWS | MODE_ESTIMATES | MODE_KEEPS_BUDGET},
    [HEAP_AUTO] = {"auto", MODE_TRACES_HEAP | MODE_ADAPTS | MODE_KEEPS_BUDGET},
};

const char *heap_mode_name(enum heap_mode mode)
{
    return heap_modes[mode].name;
}

int heap_mode_named(const char *name)
{
    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++)
        if (!strcmp(heap_modes[mode].name, name))
            return mode;
    return -ENOENT;
}

bool heap_mode_has(enum heap_mode mode, enum heap_trait traits)
{
    return heap_modes[mode].traits & traits;
}

unsigned heap_modes_with(unsigned modes, enum heap_trait traits)
{
    unsigned found = 0;

    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++)
        found |= heap_mode_has(mode, traits) ? HEAP_MODE_BIT(mode) : 0;
    return modes & found;
}
