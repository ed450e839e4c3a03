#include "trace/events/scope_ids.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* For the calls of a split scope whose value could not be read, or came after too many others. */
#define OTHER_VALUES "[other]"

struct known_scope {
    uint32_t id; /* the recording's; 0 until it is used */
    uint32_t trigger;
    char value[TEXT_BYTES];
};

struct scope_ids {
    struct trace_context *context;
    struct table by_id; /* struct known_scope by the kernel's id */
    uint32_t last_id;
};

static const struct trigger *trigger_at(const struct scope_ids *scopes, uint32_t index)
{
    return &scopes->context->options.cuts.triggers.list.items[index];
}

struct scope_ids *scope_ids_new(struct trace_context *context)
{
    struct scope_ids *scopes = memory_new(1, sizeof(*scopes));

    *scopes = (struct scope_ids){context, TABLE_OF(struct known_scope), 0};
    for (uint32_t i = 0; i < context->options.cuts.triggers.list.count; i++) {
        const struct trigger_spec *spec = &trigger_at(scopes, i)->spec;

        if (spec->action != TRIGGER_SCOPE)
            continue;

        struct known_scope *scope = table_put(&scopes->by_id, SCOPE_OF_TRIGGER(i));
        *scope = (struct known_scope){.trigger = i, .value = OTHER_VALUES};
        /* A scope that is never called is worth a row too. */
        if (spec->split.type == PATH_NONE) {
            scope->value[0] = '\0';
            scope_ids_use(scopes, SCOPE_OF_TRIGGER(i));
        }
    }
    return scopes;
}

void scope_ids_free(struct scope_ids *scopes)
{
    table_free(&scopes->by_id);
    free(scopes);
}

void scope_ids_take_value(struct scope_ids *scopes, const struct mark_event *event)
{
    const struct value_path *split = &trigger_at(scopes, event->trigger)->spec.split;
    struct known_scope *scope = table_put(&scopes->by_id, event->number);

    scope->trigger = event->trigger;
    if (split->type == PATH_STRING)
        snprintf(scope->value, sizeof(scope->value), "%.*s", TEXT_BYTES - 1,
                 *event->text ? event->text : "\"\"");
    else if (split->is_signed || !split->size)
        snprintf(scope->value, sizeof(scope->value), "%" PRId64, (int64_t)event->words[0]);
    else
        snprintf(scope->value, sizeof(scope->value), "%" PRIu64, (uint64_t)event->words[0]);
}

uint32_t scope_ids_use(struct scope_ids *scopes, uint32_t id)
{
    struct known_scope *scope = id ? table_find(&scopes->by_id, id) : NULL;

    if (scope && !scope->id) {
        scope->id = ++scopes->last_id;
        *array_add(&scopes->context->open.new_scopes) = (struct scope_definition){
            scope->id, text_copy(trigger_at(scopes, scope->trigger)->label),
            text_copy(scope->value)};
    }
    return scope ? scope->id : 0;
}
