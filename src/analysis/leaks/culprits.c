#include "analysis/leaks/culprits.h"
#include "model/own_frames.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static int fastest_first(const void *left, const void *right)
{
    const struct culprit *one = left, *other = right;

    if (one->rate != other->rate)
        return one->rate < other->rate ? 1 : -1;
    return (one->lead > other->lead) - (one->lead < other->lead);
}

struct culprits culprits_of(const struct catalog *catalog, struct entry_run suspects,
                            uint32_t process)
{
    struct table places = TABLE_OF(size_t);
    struct culprits culprits = {0};

    array_each (entry, &suspects) {
        if (entry->stack->process != process || entry->suspicion.evidence == EVIDENCE_WEAK)
            continue;

        size_t *place = table_put(&places, site_key(catalog, entry));
        if (*place && *place <= culprits.list.count) {
            culprits.list.items[*place - 1].rate += entry->suspicion.rate;
            continue;
        }
        *array_add(&culprits.list) = (struct culprit){.lead = entry, .rate = entry->suspicion.rate};
        *place = culprits.list.count;
    }
    table_free(&places);
    if (culprits.list.count)
        qsort(culprits.list.items, culprits.list.count, sizeof(struct culprit), fastest_first);
    return culprits;
}

static char *label_text(const char *label, bool has_other_sizes)
{
    int length = (int)strlen(label);

    if (*label != '[')
        return text_format("objects of the class %s%s", label,
                           has_other_sizes ? " and others" : "");
    if (!strcmp(label, DICT_ENTRIES_FRAME) || !strcmp(label, LIST_ITEMS_FRAME))
        return text_format("%.*s", length - 2, label + 1);
    return isdigit((unsigned char)label[1]) ? text_format("blocks of %.*s%s", length - 2, label + 1,
                                                          has_other_sizes ? " and other sizes" : "")
                                            : text_copy("blocks");
}

/* The users of a named allocator stand in for whoever mapped its slabs. */
bool culprit_is_of_mappings(const struct catalog *catalog, const struct profile_entry *lead)
{
    return lead->suspicion.cause == CAUSE_MAPPINGS &&
           strcmp(catalog_process(catalog, lead->stack->process)->allocator, CUSTOM_ALLOCATOR) != 0;
}

char *culprit_text(const struct catalog *catalog, const struct profile_entry *lead)
{
    const struct suspicion *suspicion = &lead->suspicion;
    bool is_mapped = culprit_is_of_mappings(catalog, lead);
    struct calls calls = {0};

    catalog_calls(catalog, lead->stack, &calls);
    if (suspicion->site >= calls.list.count) {
        array_free(&calls.list);
        return text_copy(is_mapped ? "mappings" : "blocks");
    }

    char *site = call_short_text(catalog, &calls.list.items[suspicion->site]), *text;
    if (suspicion->evidence == EVIDENCE_NO_STACK)
        text = label_text(site, suspicion->has_other_sizes);
    else if (suspicion->evidence == EVIDENCE_TOUCHED)
        text = text_format("%s that %s fills", is_mapped ? "mappings" : "blocks", site);
    else
        text = text_format("%s from %s", is_mapped ? "mappings" : "blocks", site);
    free(site);
    array_free(&calls.list);
    return text;
}

char *culprit_caller(const struct catalog *catalog, const struct profile_entry *lead)
{
    struct calls calls = {0};
    char *text = NULL;

    catalog_calls(catalog, lead->stack, &calls);
    for (size_t i = lead->suspicion.site; i < calls.list.count; i++) {
        const struct call *call = &calls.list.items[i];

        if (!call->source.line || !call_is_own(catalog, call))
            continue;
        if (catalog_module_of(catalog, call) !=
            catalog_module_of(catalog, &calls.list.items[lead->suspicion.site]))
            text = call_short_text(catalog, call);
        break;
    }
    array_free(&calls.list);
    return text;
}

char *culprit_holder(const struct catalog *catalog, const struct profile_entry *lead)
{
    struct calls calls = {0};
    char *text = NULL;

    if (lead->suspicion.holder)
        catalog_calls(catalog, lead->suspicion.holder, &calls);
    if (calls.list.count) {
        char *root = call_short_name(catalog, &calls.list.items[calls.list.count - 1]);

        if (!label_is_marker(root))
            text = text_format(*root == '[' ? "%s" : "`%s`", root);
        free(root);
    }
    array_free(&calls.list);
    return text;
}
