#include "trace/estimate/survivor_census.h"

#include "trace/estimate/survivor_table.h"

/* Where contents say nothing, survivors count once they are this many times older than any of their
 * stack that a window caught dying. */
#define HORIZON_FACTOR 3

/* By its contents alone. EVIDENCE_NONE is for a block that is more likely another one. */
static enum evidence evidence_of_checks(const struct survivors *survivors,
                                        const struct survivor *survivor,
                                        const struct stack_record *record, uint64_t now)
{
    uint64_t deaths = (uint64_t)record->gone + record->overwritten + record->caught;
    bool is_in_doubt =
        hides_frees(record) && 2 * unseen_deaths(survivors, record->caught) > record->checked;

    if (!survivor->checks || survivor->is_rewritten || survivor->aim ||
        (is_in_doubt && now - survivor->block.time < HORIZON_FACTOR * record->horizon_ns))
        return EVIDENCE_NONE;
    /* Where windows catch most blocks dying, one that has met none may be the same by chance. */
    if (record->caught > record->checked && survivor->window == survivors->windows)
        return EVIDENCE_NONE;
    /* A few changed words mean a write only in a stack whose blocks are seldom freed. */
    if (survivor->writes &&
        MANY_ONE_IN * (deaths + (survivor->writes == 1 ? record->rewritten : 0)) > record->checked)
        return EVIDENCE_NONE;
    if (survivor->writes > 1 || is_in_doubt)
        return EVIDENCE_WEAK;
    if (survivor->large)
        return EVIDENCE_LARGE;
    return survivor->writes ? EVIDENCE_LINKED : EVIDENCE_UNCHANGED;
}

static enum evidence evidence_of_scans(const struct survivors *survivors,
                                       const struct survivor *survivor,
                                       const struct stack_record *record)
{
    if (!survivor->kind)
        return EVIDENCE_NONE;

    struct stack_standing standing = survivor_standing(survivors, record);
    enum identity identity = identity_of(&survivor->print, &standing, survivor->aim);
    if (identity < IDENTITY_ADDRESS)
        return EVIDENCE_NONE;
    return identity == IDENTITY_PROVED && !survivor->print.changed ? EVIDENCE_UNCHANGED
                                                                   : EVIDENCE_WEAK;
}

void survivors_census(struct survivors *survivors, uint64_t now, uint32_t epoch, struct sums *sums)
{
    table_each (slot, &survivors->blocks) {
        const struct survivor *survivor = table_value(&survivors->blocks, slot);
        const struct stack_record *record = record_of(survivors, survivor);
        const struct seen_block *block = &survivor->block;
        struct count key =
            count_in_cohort(METRIC_SURVIVOR, block->stack, cohort_of(block->epoch, epoch));

        key.evidence = evidence_of_checks(survivors, survivor, record, now)
                           ?: evidence_of_scans(survivors, survivor, record);
        /* The other windows already stand for all the blocks that an aimed one did not see. */
        if (key.evidence != EVIDENCE_NONE && block->epoch <= epoch)
            sums_add(sums, &key, block->place.requested, block->place.actual,
                     survivor->aim ? (struct sample_weight){1, 1, 1} : survivor->weight);
    }
}
