#include "binary/code/far_branches.h"

#include <stdlib.h>

/* This bounds what a crafted file can cost. */
#define MAX_BRANCHES 4096
#define SCAN_CHUNK (64U << 10)

bool far_branches_each(const struct object *object, far_branch_visitor *visit, void *context)
{
    uint8_t *bytes = memory_new(SCAN_CHUNK + INSTRUCTION_MAX_SIZE, 1);
    uint64_t start, end;
    bool goes_on = true, is_whole = true;

    object_code_range(object, &start, &end);
    for (uint64_t done = 0; goes_on && done < end - start; done += SCAN_CHUNK) {
        uint64_t base = start + done;
        size_t size = object_read_code(object, base, bytes, SCAN_CHUNK + INSTRUCTION_MAX_SIZE);
        struct far_branch branch;

        is_whole &= size > 0;
        for (size_t at = 0; goes_on && far_branch_find(bytes + at, size - at, base + at, &branch);
             at++) {
            at = branch.from - base;
            if (at >= SCAN_CHUNK || at >= end - base)
                break;
            goes_on = visit(branch, context);
        }
    }
    free(bytes);
    return goes_on && is_whole;
}

struct branch_search {
    const struct table *targets;
    uint64_t lowest;
    uint64_t highest;
    far_branch_list found;
};

static bool collect_branch(struct far_branch branch, void *context)
{
    struct branch_search *search = context;

    if (branch.to >= search->lowest && branch.to <= search->highest &&
        table_find(search->targets, branch.to))
        *array_add(&search->found) = branch;
    return search->found.count < MAX_BRANCHES;
}

far_branch_list far_branches_to(const struct object *object, const struct table *targets)
{
    struct branch_search search = {.targets = targets, .lowest = UINT64_MAX};
    uint64_t start, end;

    table_each (slot, targets) {
        uint64_t target = table_key(targets, slot);

        search.lowest = target < search.lowest ? target : search.lowest;
        search.highest = target > search.highest ? target : search.highest;
    }
    object_code_range(object, &start, &end);
    if (targets->count && end - start <= MAX_SCANNED_BYTES && object_affords(object, end - start))
        far_branches_each(object, collect_branch, &search);
    return search.found;
}
