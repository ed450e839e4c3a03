#include "trace/captured_epoch.h"

#include "binary/elf/object.h"
#include "runtime/perf_map.h"

void captured_epoch_clear(struct epoch *epoch)
{
    array_each (process, &epoch->new_processes)
        perf_map_release(process->perf_map);
    array_each (module, &epoch->new_modules)
        object_release(module->object);
    epoch_clear(epoch);
}
