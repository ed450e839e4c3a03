#include "report/json/fields.h"
#include "base/units.h"
#include "model/container.h"

#include <inttypes.h>

void json_put_figure(struct json *json, const char *key, struct quantity quantity, int64_t value,
                     bool known)
{
    json_put_known(json, key, value, known);
    if (known && quantity.samples)
        json_put_range(json, key, quantity_range_of(quantity, value), false);
}

void json_put_quantity(struct json *json, const char *const keys[3], struct quantity quantity,
                       bool known)
{
    json_put_figure(json, keys[0], quantity, quantity.blocks, known);
    json_put_figure(json, keys[1], quantity, quantity.requested, known);
    json_put_figure(json, keys[2], quantity, quantity.actual, known);
}

void json_put_amount(struct json *json, enum metric metric, struct quantity amount)
{
    if (metrics[metric].is_heap) {
        json_put_quantity(json, (const char *[]){"blocks", "requested", "actual"}, amount, true);
    } else if (metrics[metric].is_scan) {
        json_put_int(json, "blocks", amount.blocks);
        json_put_known(json, "requested", 0, false);
        json_put_int(json, "actual", amount.actual);
    } else if (metrics[metric].is_time) {
        json_put_figure(json, "ns", amount, amount.value, true);
    } else {
        json_put_figure(json, metrics[metric].plural, amount, amount.blocks, true);
        json_put_figure(json, "bytes", amount, amount.actual, true);
    }
    if (metric == METRIC_OFF_CPU)
        json_put_int(json, "waits", wrapping_add(amount.count, amount.samples, -1));
    if (amount.samples || metric == METRIC_CPU)
        json_put_int(json, "samples", amount.samples);
}

void json_put_process(struct json *json, const struct process_definition *process)
{
    struct container container = container_of_cgroup(process->cgroup);

    json_put_int(json, "pid", process->pid);
    json_put_text(json, "name", process->name);
    json_put_text(json, "cgroup", *process->cgroup ? process->cgroup : NULL);
    json_put_text(json, "container", *container.id ? container.id : NULL);
}

void json_put_frames(struct json *json, const char *key, const struct catalog *catalog,
                     const struct calls *calls)
{
    json_begin(json, key, '[');
    array_each (call, &calls->list) {
        const struct catalog_module *module = catalog_module_of(catalog, call);
        uint64_t address = catalog->locations.items[call->location - 1].address;
        bool is_label = catalog_call_is_label(catalog, call);

        json_begin(json, NULL, '{');
        json_put_text(json, "function", catalog_name(catalog, call->source.function));
        json_put_text(json, "file", catalog_name(catalog, call->source.file));
        json_put_known(json, "line", call->source.line, call->source.line);
        json_put_flag(json, "inlined", call->inlined);
        json_put_flag(json, "kernel", catalog_call_is_kernel(catalog, call));
        json_put_text(json, "module", module ? module->path : NULL);
        json_put_text(json, "address", is_label ? NULL : words_of("0x%" PRIx64, address).text);
        if (is_label)
            json_put_flag(json, "label", true);
        json_end(json, '}');
    }
    json_end(json, ']');
}

void json_put_heap_modes(struct json *json, unsigned modes)
{
    json_begin(json, "heap_modes", '[');
    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++)
        if (modes & HEAP_MODE_BIT(mode))
            json_put_text(json, NULL, heap_mode_name(mode));
    json_end(json, ']');
}

void json_put_losses(struct json *json, const uint64_t losses[LOSS_COUNT])
{
    json_begin(json, "losses", '{');
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (losses[loss])
            json_put_int(json, loss_terms[loss].name, losses[loss]);
    json_end(json, '}');
}

void json_put_notices(struct json *json, struct notices *notices)
{
    static const char *const levels[] = {[LEVEL_SELECTION] = "selection",
                                         [LEVEL_CONTEXT] = "context",
                                         [LEVEL_CAVEAT] = "caveat",
                                         [LEVEL_WARNING] = "warning"};

    json_begin(json, "notices", '[');
    array_each (item, &notices->list) {
        json_begin(json, NULL, '{');
        json_put_text(json, "kind", notice_kinds[item->kind].name);
        json_put_text(json, "level", levels[notice_kinds[item->kind].level]);
        json_put_text(json, "text", notice_line(item, true).text);
        json_end(json, '}');
    }
    json_end(json, ']');
    notices_free(notices);
}
